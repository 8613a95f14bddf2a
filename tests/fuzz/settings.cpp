// What people write: the configuration, quantities, model names and commands; and a scheduler's grant of GPUs.
#include "common/system/units.hpp"
#include "server/config/config.hpp"
#include "server/models/model_name.hpp"
#include "server/schedulers/scheduler.hpp"
#include "server/submission/command_words.hpp"
#include "tests/fuzz/target.hpp"
#include "worker/gpu/grant.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace promptherd;
  const std::string text(data, data + size);
  static const fs::path folder = fuzz::as_file("run.py", "").parent_path();
  const wire::Ticket ticket{.gpus = 2, .cpus = 4, .grant_variable = "SGE_HGR_gpu", .gpu_ids = {"GPU1", "GPU2"}};
  fuzz::try_each([&] { parse_config(text, "promptherd.toml", 1, pool_schemas()); },
                 [&] { expect_duration(text, "it", {}); }, [&] { expect_mebibytes(text, "it"); },
                 [&] { hub::parse_model_name(text); }, [&] { with_absolute_files(text, folder); },
                 [&] { files_named_in(text, folder); },
                 [&] { worker::divide_grant(ticket, {{worker::grant_variable, text}}); },
                 [&] { worker::divide_grant(ticket, {{ticket.grant_variable, text}}); });
  return 0;
}
