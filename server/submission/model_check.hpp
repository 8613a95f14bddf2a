// Asks promptherd-engine whether it can run a model, so that the server needs to know nothing of architectures.
#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/params.hpp"

namespace promptherd {

enum class CheckDepth {
  configuration,  // The weights need not be there yet.
  tensors,        // Their names and shapes too; their bytes are not read.
};

struct ModelFacts {
  Declaration engine;
  bool has_chat_template = false;
  std::string chat_template_error;           // Why it cannot be used, if so.
  std::vector<std::string> notices;          // What whoever submits should be told.
  std::string command{};                     // That starts an engine with a name.
  bool prints_date = false;                  // Its chat template does.
  fs::path builtin_folder{};                 // The model's, if the built-in engine runs it.
  std::vector<std::string> picture_types{};  // The media types that the built-in engine takes for it.
  std::string pictures_error{};              // Why it takes none, if the model's family does.
  std::vector<std::string> chat_openers{};   // What its chat template starts with, if the built-in engine runs it.
};

// Refuses a model that the engine cannot load, and calls it `name`. Unless `params` is null, they are a campaign's,
// with absolute paths, and it must be able to run with them.
ModelFacts check_model(const fs::path& folder, const std::string& name, CheckDepth depth, const Json& params = nullptr);

// Refuses a request whose `raw`, `system` or messages do not suit the model's chat template.
void check_chat_params(const ModelFacts& model, const Json& params, bool has_messages);

// Refuses a prompt's attachments unless the built-in engine can give them to the model, with those `params`.
void check_pictures(const ModelFacts& model, const Json& params, const Json& attachments);

}  // namespace promptherd
