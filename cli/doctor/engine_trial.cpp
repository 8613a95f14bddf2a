#include "cli/doctor/engine_trial.hpp"

#include "cli/campaigns/campaign.hpp"
#include "cli/link/api.hpp"
#include "cli/link/model_wait.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd::cli {
namespace {

Check await_answer(Connection& connection, const std::string& route, const std::string& engine, Duration timeout) {
  using enum Check::Status;
  for (const auto start = Stopwatch::now();; connection.interrupts().sleep(300ms)) {
    const Campaign campaign(get(connection, route));
    if (campaign.state == "done")
      return {"engine", ok, fmt::format("{} answered after {}", engine, format_duration(elapsed_since(start)))};
    const std::string mend = "do as its output says. --engine-arg gives it flags, and --gpus-per-engine more memory.";
    if (campaign.is_finished())
      return {"engine", failed, text_of(get(connection, route + "/prompts/0"), "error"), mend};
    if (campaign.state == "blocked") return {"engine", failed, campaign.waiting, mend};
    if (elapsed_since(start) >= timeout)
      return {"engine", failed, fmt::format("{} has not answered: {}", engine, campaign.waiting), "raise --timeout."};
    show_passing_line(one_line(campaign.waiting));
  }
}

}  // namespace

Check try_engine(Connection& connection, const std::string& pool, const std::string& engine, const std::string& model,
                 Duration timeout) {
  const Json body = {{"name", "doctor"},
                     {"model", model},
                     {"engine", engine},
                     {"pool", pool},
                     {"cwd", fs::current_path().string()},
                     {"max_attempts", 1},
                     {"params", {{engine == "diffusers" ? "steps" : "max_tokens", 2}}},
                     {"prompts", {"Hello"}}};
  const std::string route =
      Campaign(post_awaiting_model(connection, "/campaigns", body, model, "doctor-" + random_hex(16))).route();
  const auto withdraw = [&] { call(connection, {.method = "DELETE", .target = api_target(route)}); };
  try {
    Check check = await_answer(connection, route, engine, timeout);
    withdraw();
    return check;
  } catch (const Interrupted&) {
    withdraw();
    throw;
  }
}

}  // namespace promptherd::cli
