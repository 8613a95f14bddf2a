// The embeddings as one array of NumPy's, in version 1.0 of its format.
#include <bit>
#include <limits>
#include <utility>

#include "common/base/error.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/export/formats.hpp"

namespace promptherd {
namespace {

static_assert(std::endian::native == std::endian::little);

std::size_t embedding_size(ExportSource source) {
  constexpr int searched_results = 1000;
  source.state = "done";
  ResultCursor cursor(source);
  for (int count = 0; count < searched_results; ++count) {
    const Json result = cursor.next();
    if (result.is_null()) break;
    if (const Json* embedding = find_member(result, "embedding"); embedding != nullptr && !embedding->empty())
      return embedding->size();
  }
  fail(ErrorKind::conflict, "{} has no embeddings. Wait for some, or export it in another format.",
       campaign_label(source.campaign));
}

std::string npy_header(std::int64_t rows, std::size_t size) {
  using namespace std::string_literals;
  // The spaces bring it to 128 bytes, and 0x76 is how many of those follow it.
  return "\x93NUMPY\x01\x00\x76\x00"s +
         fmt::format("{:117}\n",
                     fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, size));
}

void append_embedding(const Json& result, std::size_t size, std::string& out) {
  const Json* embedding = find_member(result, "embedding");
  if (embedding != nullptr && embedding->size() != size) {
    fail(ErrorKind::conflict, "the embedding of prompt {} has {} numbers, and earlier ones have {}. Export as parquet.",
         result.at("index").get<std::int64_t>(), embedding->size(), size);
  }
  for (std::size_t at = 0; at < size; ++at) {
    const bool is_known = embedding != nullptr && (*embedding)[at].is_number();
    const float number = is_known ? (*embedding)[at].get<float>() : std::numeric_limits<float>::quiet_NaN();
    const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
    out.append(bytes.data(), bytes.size());
  }
}

}  // namespace

Stream export_npy(const ExportSource& source) {
  if (!source.state.empty())
    refuse("an npy file has a row for every prompt, since nothing else says whose a row is. Leave out <<@state>>.");
  const std::size_t size = embedding_size(source);
  const std::int64_t count = source.store.read(load_campaign, source.campaign).counts.total();
  Stream rows = stream_results(source, [=](const Json& result, std::string& out) {
    if (result.at("index") < count) append_embedding(result, size, out);  // Prompts may be appended meanwhile.
  });
  // The header goes with the first rows, so that a fault among them is still told in words.
  return
      [head = npy_header(count, size), rows = std::move(rows)]() mutable { return std::exchange(head, "") + rows(); };
}

}  // namespace promptherd
