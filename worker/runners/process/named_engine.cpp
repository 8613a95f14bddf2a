#include "worker/runners/process/named_engine.hpp"

#include "common/base/text.hpp"
#include "common/wire/inference_server.hpp"

namespace promptherd::worker {

fs::path make_engine_folder(const wire::EngineSpec& spec, const fs::path& scratch) {
  static const std::map<std::string, std::string_view> programs = {
#include "engine_programs.inc"
  };
  static constexpr std::string_view library =
#include "engine_library.inc"
      ;
  fs::path folder = scratch / "engine";
  remove_quietly(folder);
  make_folders(folder);
  fs::permissions(folder, fs::perms::owner_all);
  if (const auto program = programs.find(spec.name + "_engine"); program != programs.end()) {
    // Python looks beside its script first, so the pool needs no package of ours.
    write_file(folder / (program->first + ".py"), program->second);
    make_folders(folder / "promptherd");
    write_file(folder / "promptherd/__init__.py", "");
    write_file(folder / "promptherd/engine.py", library);
  }
  return folder;
}

wire::EngineSpec with_variables(wire::EngineSpec spec, const fs::path& folder, const Share& share) {
  if (spec.name == wire::any_server) return spec;
  spec.command =
      fmt::format("folder={} threads={}; exec {}<\"$folder\"; {}", shell_quote(folder.native()),
                  share.threads ? std::to_string(*share.threads) : "", wire::folder_descriptor, spec.command);
  return spec;
}

}  // namespace promptherd::worker
