#include "worker/engine/runtime/config.hpp"

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "worker/engine/runtime/settings.hpp"

namespace promptherd {

EngineConfig parse_device_config(std::string_view json) {
  const Settings settings(parse_json(json, "$PROMPTHERD_CONFIG"), "$PROMPTHERD_CONFIG");
  return {.device = settings.choice("device", {"cpu", "cuda"}, "cpu")};
}

EngineConfig parse_engine_config(std::string_view json) {
  const Settings settings(parse_json(json, "$PROMPTHERD_CONFIG"), "$PROMPTHERD_CONFIG");
  const Settings params = settings.child("params");
  EngineConfig config = parse_device_config(json);
  config.model = settings.text("model");
  config.model_name = settings.text("model_name", config.model.string());
  config.revision = settings.text("revision", "");
  config.dtype = (settings.find("dtype") ? settings : params).choice("dtype", {"fp32", "fp16", "bf16"}, "");
  if (const Json* value = settings.find("threads")) config.threads = expect_integer(*value, "'threads'", 1, 4096);
  if (const Json* value = params.find("batch_size"))
    config.batch_size = expect_integer(*value, "'batch_size'", 1, 1024);
  config.params = params.json();
  const std::string paths =
      Settings(Json{{"PROMPTHERD_PATHS", variable("PROMPTHERD_PATHS").value_or("tuned")}}, "the environment")
          .choice("PROMPTHERD_PATHS", {"tuned", "plain", "rehearsed"}, "");
  if (paths != "tuned") config.paths = paths == "plain" ? Paths::plain : Paths::rehearsed;
  config.token_ids = settings.flag("token_ids", false);
  config.guard_prompts = settings.flag("guard_prompts", true);
  if (!std::filesystem::is_directory(config.model)) {
    refuse("there is no model folder {}. Check the path, and that this host can see it.", config.model.string());
  }
  return config;
}

}  // namespace promptherd
