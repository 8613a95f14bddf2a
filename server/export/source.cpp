#include "server/export/source.hpp"

#include "server/campaigns/campaign.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t page_size = 1000;
constexpr std::size_t piece_bytes = std::size_t{256} << 10U;

}  // namespace

Json ResultCursor::next() {
  while (taken_ == page_.items.size()) {
    if (!page_.next) return {};
    const std::int64_t first = *page_.next;
    page_ = source_.store.read([&](Database& db) {
      load_campaign(db, source_.campaign);
      return list_results(db, source_.campaign, source_.state, first, page_size);
    });
    taken_ = 0;
  }
  return std::move(page_.items[taken_++]);
}

Stream stream_results(const ExportSource& source, std::function<void(const Json& result, std::string& out)> write) {
  return [cursor = ResultCursor(source), write = std::move(write)]() mutable {
    std::string piece;
    for (Json result; piece.size() < piece_bytes && !(result = cursor.next()).is_null();) write(result, piece);
    return piece;
  };
}

std::vector<StoredFile> files_of(const ExportSource& source, const Json& result) {
  if (result.at("files").empty()) return {};
  return source.store.read([&](Database& db) {
    load_campaign(db, source.campaign);
    return list_files(db, source.campaign, result.at("index"), 1);
  });
}

}  // namespace promptherd
