// What exports are made from. Each read is short and has a snapshot of its own, so a campaign may move on meanwhile.
#pragma once

#include <functional>
#include <string>

#include "server/export/results.hpp"
#include "server/store/result_files.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Gives a body in pieces, and then empty ones. One thread at a time calls it.
using Stream = std::function<std::string()>;

struct ExportSource {
  Store& store;
  const ResultFiles& files;
  CampaignId campaign;
  std::string state{};  // Empty for all.
  bool redacted = false;
  bool starred = false;  // Only the prompts that have a star.
};

// Walks the results in input order, and notices lost files as it goes. Throws not_found if the campaign is deleted
// under it.
class ResultCursor {
 public:
  explicit ResultCursor(ExportSource source) : source_(std::move(source)) {}

  // Null at the end.
  Json next();

 private:
  ExportSource source_;
  Page page_{.next = 0};
  std::size_t taken_ = 0;
};

// Joins what `write` appends for each result into large pieces.
Stream stream_results(const ExportSource& source, std::function<void(const Json& result, std::string& out)> write);

// The files of a result that a cursor gave.
std::vector<StoredFile> files_of(const ExportSource& source, const Json& result);

}  // namespace promptherd
