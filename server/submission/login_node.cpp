#include "server/submission/login_node.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/config/local_gpus.hpp"
#include "server/fleet/job_needs.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd {

bool falls_back_on_login_node(const Json& body, const Config& config) {
  if (find_member(body, "pool") != nullptr || !config.default_pool.empty() || config.choose_default_pool() != "local")
    return false;
  return local_gpus().empty() && !find_submit_program().empty();
}

void spare_login_node(const CampaignSpec& spec, std::int64_t weight_bytes) {
  if (weight_bytes <= 2'000'000'000) return;
  refuse_field(
      "pool",
      "{} has {} of weights, and would run on this host, which has no GPU and looks like a cluster's login node. "
      "Run `promptherd init` to make a pool on the cluster. To run it here all the same, <<@pass pool local>>.",
      spec.model, format_bytes(weight_bytes));
}

void spare_login_node(const CampaignSpec& spec, const fs::path& model) {
  spare_login_node(spec, weight_bytes_in(model));
}

}  // namespace promptherd
