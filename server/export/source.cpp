#include "server/export/source.hpp"

#include "server/campaigns/campaign.hpp"
#include "server/campaigns/file_audit.hpp"
#include "server/campaigns/redaction.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t page_size = 1000;
constexpr std::size_t results_piece_bytes = std::size_t{256} << 10U;

}  // namespace

Json ResultCursor::next() {
  while (taken_ == page_.items.size()) {
    if (!page_.next) return {};
    const std::int64_t first = *page_.next;
    const auto unaudited =
        audit_some_files(source_.store, source_.files, source_.campaign, first, page_size, AuditDepth::metadata);
    page_ = source_.store.read([&](Database& db) {
      load_campaign(db, source_.campaign);
      return list_results(db, source_.campaign, source_.state, first, page_size);
    });
    if (unaudited && page_.next.value_or(INT64_MAX) > *unaudited) {
      std::erase_if(page_.items.get_ref<Json::array_t&>(),
                    [&](const Json& item) { return item.at("index") >= *unaudited; });
      page_.next = unaudited;
    }
    if (source_.redacted) redact(page_.items);
    taken_ = 0;
  }
  return std::move(page_.items[taken_++]);
}

Stream stream_results(const ExportSource& source, std::function<void(const Json& result, std::string& out)> write) {
  return [cursor = ResultCursor(source), write = std::move(write)]() mutable {
    std::string piece;
    for (Json result; piece.size() < results_piece_bytes && !(result = cursor.next()).is_null();) write(result, piece);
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
