#include "server/export/source.hpp"

#include "server/campaigns/campaign.hpp"
#include "server/campaigns/file_audit.hpp"
#include "server/campaigns/redaction.hpp"
#include "server/campaigns/stars.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t page_size = 1000;
constexpr std::size_t results_piece_bytes = std::size_t{256} << 10U;

Page page_of_results(const ExportSource& source, std::int64_t first) {
  const auto unaudited =
      audit_some_files(source.store, source.files, source.campaign, first, page_size, AuditDepth::metadata);
  Page page = source.store.read([&](Database& db) {
    load_campaign(db, source.campaign);
    return list_results(db, source.campaign, source.state, first, page_size);
  });
  if (unaudited && page.next.value_or(INT64_MAX) > *unaudited) {
    std::erase_if(page.items.get_ref<Json::array_t&>(),
                  [&](const Json& item) { return item.at("index") >= *unaudited; });
    page.next = unaudited;
  }
  return page;
}

// It has the next starred result, if that is in the source's state.
Page page_of_one_star(const ExportSource& source, std::int64_t first) {
  const std::vector<std::int64_t> stars = source.store.read(list_stars, source.campaign, first, 1);
  if (!stars.empty()) audit_some_files(source.store, source.files, source.campaign, stars[0], 1, AuditDepth::metadata);
  return source.store.read([&](Database& db) {
    load_campaign(db, source.campaign);
    if (stars.empty()) return Page();
    Page page = list_results(db, source.campaign, {}, stars[0], 1);
    if (!page.items.empty() && !source.state.empty() && page.items[0].at("state") != source.state) page.items.clear();
    return page;
  });
}

}  // namespace

Json ResultCursor::next() {
  while (taken_ == page_.items.size()) {
    if (!page_.next) return {};
    page_ = (source_.starred ? page_of_one_star : page_of_results)(source_, *page_.next);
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
