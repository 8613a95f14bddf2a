#pragma once

#include <functional>

#include "server/store/database.hpp"

namespace promptherd {

// A part of a list that the API sends.
struct Page {
  Json items = Json::array();
  std::optional<std::int64_t> next;  // Where the next page starts, if there may be one.
};

struct PageRange {
  std::int64_t cursor = 0;
  std::int64_t limit = 0;
};

// Fills a page from rows that start at the cursor, and whose column `key` is their place. `view` may return null to
// leave a row out.
inline Page fill_page(Rows& rows, std::string_view key, std::int64_t limit,
                      const std::function<Json(const Rows&)>& view) {
  Page page;
  while (!page.next && rows.next()) {
    Json item = view(rows);
    if (item.is_null()) continue;
    if (std::ssize(page.items) == limit) {
      page.next = rows.integer(key);
    } else {
      page.items.push_back(std::move(item));
    }
  }
  return page;
}

}  // namespace promptherd
