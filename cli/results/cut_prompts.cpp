#include "cli/results/cut_prompts.hpp"

#include <algorithm>
#include <fstream>
#include <vector>

#include "common/base/json.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

struct Tally {
  std::string_view key;
  std::string_view noun;
  std::int64_t texts = 0;
  std::int64_t tokens = 0;
  std::int64_t most = 0;

  void count(const Json& meta) {
    const Json* dropped = find_member(meta, key);
    if (dropped == nullptr || !dropped->is_number_unsigned() || *dropped == 0) return;
    ++texts;
    tokens += dropped->get<std::uint32_t>();
    most = std::max<std::int64_t>(most, dropped->get<std::uint32_t>());
  }
};

}  // namespace

std::string describe_cut_prompts(const fs::path& results_file) {
  std::vector<Tally> tallies = {{"dropped_tokens", "prompt"}, {"dropped_negative_tokens", "negative prompt"}};
  std::ifstream lines(results_file);
  for (std::string line; std::getline(lines, line);) {
    if (!contains(line, "\"dropped_")) continue;
    const Json result = try_parse_json(line);
    if (const Json* meta = find_member(result, "meta")) {
      for (Tally& tally : tallies) tally.count(*meta);
    }
  }
  std::vector<std::string> sentences;
  for (const Tally& tally : tallies) {
    if (tally.texts == 0) continue;
    sentences.push_back(
        fmt::format("{} did not fit the model's text encoder: it dropped {} in all, and at most {} from the end of "
                    "one. See meta.{} in the results.",
                    count_of(tally.texts, tally.noun), count_of(tally.tokens, "token"), tally.most, tally.key));
  }
  return join(sentences, "\n");
}

}  // namespace promptherd::cli
