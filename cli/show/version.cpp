#include "cli/show/version.hpp"

#include "cli/show/output.hpp"
#include "common/base/engine_protocol.hpp"
#include "common/system/libtorch_build.hpp"
#include "common/wire/worker_protocol.hpp"

namespace promptherd::cli {

void show_version(bool as_json) {
  const std::string libtorch = libtorch_of_sibling_engine();
  answer(as_json,
         {{"version", PROMPTHERD_VERSION},
          {"database_format", PROMPTHERD_DATABASE_FORMAT},
          {"worker_protocol", wire::protocol_version},
          {"engine_protocol", engine_protocol_version},
          {"libtorch", libtorch}},
         fmt::format("promptherd {}\ndatabase format: {}\nworker protocol: {}\nengine protocol: {}\nlibtorch: {}",
                     PROMPTHERD_VERSION, PROMPTHERD_DATABASE_FORMAT, wire::protocol_version, engine_protocol_version,
                     libtorch));
}

}  // namespace promptherd::cli
