// The embeddings as one array of NumPy's, in version 1.0 of its format. They are stored in the form that it has.
#include <algorithm>
#include <utility>

#include "common/base/error.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/export/formats.hpp"

namespace promptherd {
namespace {

std::size_t embedding_size(Database& db, CampaignId campaign) {
  const auto bytes = db.integer(R"sql(
    SELECT bytes FROM (SELECT length(embedding) AS bytes FROM results WHERE campaign_id = ?1 ORDER BY prompt_index LIMIT 1000)
    WHERE bytes > 0)sql",
                                {campaign});
  if (!bytes)
    fail(ErrorKind::conflict,
         "{} has no embeddings. Wait for some, or if it was not submitted with <<@task embed>>, export it in another "
         "format.",
         campaign_label(campaign));
  return static_cast<std::size_t>(*bytes) / sizeof(float);
}

std::string npy_header(std::int64_t rows, std::size_t size) {
  using namespace std::string_literals;
  // The spaces bring it to 128 bytes, and 0x76 is how many of those follow it.
  return "\x93NUMPY\x01\x00\x76\x00"s +
         fmt::format("{:117}\n",
                     fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, size));
}

std::string npy_rows(Database& db, CampaignId campaign, std::int64_t first, std::int64_t end, std::size_t size) {
  load_campaign(db, campaign);  // It may have been deleted.
  const std::size_t row_bytes = size * sizeof(float);
  std::string piece(static_cast<std::size_t>(end - first) * row_bytes, '\xFF');  // A float of ones is a NaN.
  Rows rows = db.query(R"sql(
    SELECT prompt_index, embedding FROM results
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND embedding IS NOT NULL ORDER BY prompt_index)sql",
                       {campaign, first, end});
  while (rows.next()) {
    const std::int64_t index = rows.integer("prompt_index");
    const std::string_view bytes = rows.bytes("embedding");
    if (bytes.size() != row_bytes) {
      fail(ErrorKind::conflict,
           "the embedding of prompt {} has {} numbers, and earlier ones have {}. Export as parquet.", index,
           bytes.size() / sizeof(float), size);
    }
    bytes.copy(&piece[static_cast<std::size_t>(index - first) * row_bytes], row_bytes);
  }
  return piece;
}

}  // namespace

Stream export_npy(const ExportSource& source) {
  if (!source.state.empty() || source.starred) {
    refuse("an npy file has a row for every prompt, since nothing else says whose a row is. Leave out <<@{}>>.",
           source.starred ? "starred" : "state");
  }
  const std::int64_t count = source.store.read(load_campaign, source.campaign).counts.total();
  const std::size_t size = source.store.read(embedding_size, source.campaign);
  constexpr std::size_t numbers_in_a_piece = std::size_t{1} << 18U;
  const auto step = static_cast<std::int64_t>(numbers_in_a_piece / size + 1);
  // The header goes with the first rows, so that a fault among them is still told in words.
  return [=, head = npy_header(count, size), next = std::int64_t{0}]() mutable {
    const std::int64_t first = std::exchange(next, std::min(next + step, count));
    return std::exchange(head, "") + source.store.read(npy_rows, source.campaign, first, next, size);
  };
}

}  // namespace promptherd
