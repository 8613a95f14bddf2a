// The body of a submission, as values that the rules take.
#pragma once

#include <string>
#include <vector>

#include "server/campaigns/submission.hpp"
#include "server/config/config.hpp"
#include "server/intake/prompt_file.hpp"

namespace promptherd {

const std::vector<std::string>& submission_keys();

// All but what depends on the model: for one, `kind` and `revision` are unset and `folder` is the submitter's.
CampaignSpec read_spec(const Json& body, const Config& config);

// The pools under the key "pool"; empty if it is absent.
std::vector<std::string> read_pools(const Json& body, const Config& config);

// The submitter's folder, under the key "cwd".
fs::path read_cwd(const Json& body);

// The prompts under "prompts" or "upload".
class GivenPrompts {
 public:
  // Takes the list out of `body`.
  GivenPrompts(Json& body, const fs::path& uploads_folder);

  // Reads them all once and refuses the first bad one. The batch reads them again, and must not outlive this.
  PromptBatch check(EngineKind kind, const std::vector<std::string>& pools, const Config& config) const;

 private:
  void read(EngineKind kind, const PromptSink& sink) const;

  Json list_;
  std::optional<PromptFile> file_;
};

}  // namespace promptherd
