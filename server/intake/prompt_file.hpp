// Files of prompts, in every format. It needs no server and no database. docs/prompts.md describes them.
#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "server/intake/prompt_object.hpp"

namespace promptherd {

struct PromptFile {
  // The one that was given, or that the name's ending tells, or empty.
  std::string named_format() const;

  fs::path path;
  std::string name;      // What the user calls it.
  std::string format;    // One of prompt_formats(); empty to go by the name and the content.
  std::string sha256{};  // Of an upload, and so are the following.
  std::int64_t size = 0;
  std::vector<PromptFile> parts{};        // The shards, if it has any. Then `path` is the first one's.
  std::string url{};                      // Of a data set on the Hub, with its commit.
  std::vector<PromptFile> attachments{};  // Files that its cells may name.
  Json origin{};  // Of a campaign's stored prompts: that campaign, and the input that they first came from.
};

// Refuses a format that is neither empty nor known.
void check_prompt_format(const std::string& format);

const std::vector<std::string>& prompt_formats();

// Streams the lines, rows or JSON values of any file but a recipe, or of each of its shards.
// Each of them becomes one prompt.
void read_records(const PromptFile& file, const ReadOptions& options, Reading& reading, const RecordSink& sink);

// Streams the prompts of any file but a recipe to `sink`, which may throw Enough. A refusal, the sink's too, names the
// file and the line.
Reading read_prompt_file(const PromptFile& file, const Declaration& engine, const PromptSink& sink,
                         const ReadOptions& options = {});

}  // namespace promptherd
