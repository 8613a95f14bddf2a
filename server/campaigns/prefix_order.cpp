#include "server/campaigns/prefix_order.hpp"

#include <algorithm>
#include <functional>

namespace promptherd {
namespace {

constexpr std::size_t prefix_block_bytes = 256;
constexpr int blocks_of_pictures = 4;  // They take some hundreds of tokens.
constexpr std::size_t most_window_prompts = 32'768;
constexpr std::size_t most_window_blocks = 262'144;
constexpr std::size_t least_group_size = 32;
constexpr std::size_t most_group_size = 1024;

}  // namespace

void PrefixOrder::add(std::int64_t index, std::string_view system, std::string_view pictures, std::string_view text) {
  const std::size_t first = blocks_.size();
  std::uint64_t so_far = 0;
  const auto read = [&](std::string_view bytes) {
    so_far = (so_far + 1) * 0x9E3779B97F4A7C15U ^ std::hash<std::string_view>()(bytes);
  };
  const auto read_block = [&](std::string_view bytes) {
    read(bytes);
    blocks_.push_back(first_places_.try_emplace(so_far, blocks_.size()).first->second);
  };
  const auto read_blocks = [&](std::string_view& bytes) {
    for (; bytes.size() >= prefix_block_bytes; bytes.remove_prefix(prefix_block_bytes))
      read_block(bytes.substr(0, prefix_block_bytes));
  };
  read_blocks(system);
  read(system);
  for (int block = 0; !pictures.empty() && block < blocks_of_pictures; ++block) read_block(pictures);
  read_blocks(text);
  blocks_.push_back(static_cast<std::uint32_t>(blocks_.size()));
  prompts_.push_back({index, first, blocks_.size() - first});
}

bool PrefixOrder::is_full() const {
  return prompts_.size() >= most_window_prompts || blocks_.size() >= most_window_blocks;
}

std::span<const std::uint32_t> PrefixOrder::blocks_of(const Prompt& prompt) const {
  return std::span(blocks_).subspan(prompt.first_block, prompt.blocks);
}

std::size_t PrefixOrder::shared_by(const Prompt& one, const Prompt& other) const {
  const auto blocks = blocks_of(one);
  return static_cast<std::size_t>(std::ranges::mismatch(blocks, blocks_of(other)).in1 - blocks.begin());
}

// Every worker has what all prompts share. Of the rest, a chunk is taken to find only what its last prompt has left.
bool PrefixOrder::gains_from(std::span<const Prompt> sorted, std::int64_t chunk_size) const {
  const std::size_t by_all = shared_by(sorted.front(), sorted.back());
  std::size_t as_sorted = blocks_.size();
  std::size_t as_given = blocks_.size();
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    as_sorted -= shared_by(sorted[i - 1], sorted[i]);
    as_given -= static_cast<std::int64_t>(i) % chunk_size == 0 ? by_all : shared_by(prompts_[i - 1], prompts_[i]);
  }
  return as_given >= as_sorted + as_sorted / 8 + 1;
}

std::vector<PrefixOrder::Group> PrefixOrder::groups(std::int64_t chunk_size) const {
  if (first_places_.size() + prompts_.size() == blocks_.size()) return {};  // No block comes twice.
  std::vector<Prompt> sorted = prompts_;
  std::ranges::sort(sorted, std::ranges::lexicographical_compare, [&](const Prompt& each) { return blocks_of(each); });
  if (!gains_from(sorted, chunk_size)) return {};

  std::vector<Group> groups(1);
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    // Where most of a prompt is new anyway, little is lost if another worker gets it.
    const std::size_t size = groups.back().size();
    if (size == most_group_size ||
        (size >= least_group_size && 2 * shared_by(sorted[i - 1], sorted[i]) < sorted[i].blocks)) {
      groups.emplace_back();
    }
    groups.back().push_back(sorted[i].index);
  }
  return groups;
}

}  // namespace promptherd
