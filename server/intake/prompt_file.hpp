// Files of prompts: text with one to a line, or JSON Lines. docs/prompts.md describes them.
#pragma once

#include <string>

#include "server/campaigns/submission.hpp"

namespace promptherd {

struct PromptFile {
  fs::path path;
  std::string name;    // What the user calls it.
  std::string format;  // text or jsonl; empty to go by the name, and else by the first line.
};

// Streams the prompts to `sink`. A refusal, the sink's too, names the file and the line.
void read_prompt_file(const PromptFile& file, EngineKind kind, const PromptSink& sink);

}  // namespace promptherd
