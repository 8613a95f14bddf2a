#include "server/intake/model_check.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/process.hpp"

namespace promptherd {

EngineKind check_model(const fs::path& folder, const std::string& name, CheckDepth depth) {
  const fs::path engine = sibling_program("promptherd-engine");
  if (!fs::exists(engine)) {
    refuse("{} is missing, and --model needs it. Build it with `./run build`, or use --command.", engine.string());
  }
  const CommandResult result =
      run_command({{engine, depth == CheckDepth::tensors ? "--check" : "--check-config", folder},
                   without_tokens(current_environment())},
                  std::chrono::minutes(5));
  const Json answer = try_parse_json(last_lines(result.output, 1));
  if (const Json* error = find_member(answer, "error"))
    refuse("cannot run {}: {}", name, expect_string(*error, "the error"));
  const Json* kind = find_member(answer, "kind");
  if (!result.success() || kind == nullptr) {
    refuse("cannot check {}: {} {}. Run it by hand to see why.\n{}", name, engine.string(),
           result.status ? result.status->describe() : "did not answer", last_lines(result.error, 5));
  }
  return *kind == "image" ? EngineKind::image : EngineKind::text;
}

}  // namespace promptherd
