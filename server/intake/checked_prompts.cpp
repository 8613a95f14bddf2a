#include "server/intake/checked_prompts.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// Precedes the texts of a row.
struct RowStart {
  std::int64_t place;
  std::int64_t seed;  // Negative if there is none.
  std::array<std::uint32_t, 7> sizes;
};

constexpr std::array text_fields = {&PromptRow::id,       &PromptRow::params,  &PromptRow::meta,
                                    &PromptRow::messages, &PromptRow::refusal, &PromptRow::refused_field,
                                    &PromptRow::text};

void append_to(std::string& out, const std::string& text) { out += text; }

bool is_plain(const std::string& text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
}

// As dump_json would. Setting that up costs more than writing most ids and cells, and it adds up over millions.
void append_to(std::string& out, const Json& value) {
  const auto append_text = [&](const std::string& text) {
    if (is_plain(text)) {
      out.append(1, '"').append(text).append(1, '"');
    } else {
      out += dump_json(text);
    }
  };
  if (value.is_string()) {
    append_text(value.get_ref<const std::string&>());
  } else if (value.is_object() && !value.empty()) {
    char separator = '{';
    for (const auto& [key, member] : value.get_ref<const Json::object_t&>()) {
      out += std::exchange(separator, ',');
      append_text(key);
      out += ':';
      append_to(out, member);
    }
    out += '}';
  } else {
    out += dump_json(value);
  }
}

template <class Plain>
void put(Scratch& scratch, const Plain& value) {
  scratch.write({reinterpret_cast<const char*>(&value), sizeof value});
}

template <class Plain>
Plain take(Scratch::Reader& reader) {
  Plain value;
  reader.read(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::size_t hash_of(const std::string& id) { return std::hash<std::string>()(id); }

// Some of the hashes that occur twice, if any does. Each pass sorts one share of them, to keep memory the same.
std::set<std::size_t> repeated_hashes(const std::array<const Scratch*, 2>& sources) {
  constexpr std::size_t share = 1'000'000;
  constexpr std::size_t enough = 1000;
  const std::size_t passes =
      static_cast<std::size_t>(sources[0]->size() + sources[1]->size()) / sizeof(std::size_t) / share + 1;
  std::set<std::size_t> repeated;
  std::vector<std::size_t> hashes;
  const auto sift = [&] {
    std::ranges::sort(hashes);
    for (std::size_t i = 1; i < hashes.size() && repeated.size() < enough; ++i) {
      if (hashes[i] == hashes[i - 1]) repeated.insert(hashes[i]);
    }
    hashes.clear();
  };
  for (std::size_t pass = 0; pass < passes; ++pass) {
    for (const Scratch* source : sources) {
      for (Scratch::Reader reader(*source); !reader.at_end();) {
        if (const auto hash = take<std::size_t>(reader); hash % passes == pass) hashes.push_back(hash);
        if (hashes.size() == 2 * share) sift();  // Only repeats can swell a share so.
      }
    }
    sift();
  }
  return repeated;
}

}  // namespace

std::string repeated_id_message(const std::string& id, const std::string& first_place) {
  return marked(
      "an earlier prompt has the id {} too ({}). Make the ids unique, or <<@pass keep id>> to keep them in meta.",
      shorten(id, 60), first_place);
}

CheckedPrompts::CheckedPrompts(const GivenPrompts& given, const Declaration& engine, std::uint32_t seed,
                               const fs::path& scratch_folder, const Completion& complete,
                               const std::function<void()>& check_wanted)
    : scratch_folder_(scratch_folder), rows_(scratch_folder), id_hashes_(scratch_folder) {
  std::error_code unknown;  // Then the free space counts as unlimited.
  const std::uintmax_t free_bytes = fs::space(scratch_folder.parent_path(), unknown).available;
  const ReadLimits limits{check_wanted, static_cast<std::int64_t>(std::min<std::uintmax_t>(free_bytes, INT64_MAX))};
  reading_ = given.read(engine, seed, limits, [&](const NewPrompt& prompt) {
    if (prompt.params.is_null() && prompt.messages.is_null()) {
      add(prompt);
      return;
    }
    NewPrompt completed = prompt;
    try {
      complete(completed);
    } catch (const Error& error) {
      if (!prompt.fails_alone) throw;
      completed.refusal = error.marked();
      completed.refused_field = error.data().field;
    }
    add(completed);
  });
  check_ids([](const auto&) {});
}

void CheckedPrompts::add(const NewPrompt& prompt) {
  RowStart start{prompt.place, prompt.seed ? std::int64_t{*prompt.seed} : -1, {}};
  texts_.clear();
  std::size_t field = 0;
  const auto add_field = [&](const auto& value) {
    const std::size_t before = texts_.size();
    if (!value.empty()) append_to(texts_, value);
    start.sizes.at(field++) = static_cast<std::uint32_t>(texts_.size() - before);
  };
  add_field(prompt.id);
  if (!texts_.empty()) put(id_hashes_, hash_of(texts_));
  add_field(prompt.params);
  add_field(prompt.meta);
  add_field(prompt.messages);
  add_field(prompt.refusal.empty() ? "" : in_api_terms(prompt.refusal));
  add_field(prompt.refused_field);
  add_field(prompt.text);
  put(rows_, start);
  rows_.write(texts_);
  ++count_;
  if (rows_.size() > max_submitted_bytes)
    refuse("the prompts come to more than {}. Submit them in parts, and append the later ones.",
           format_bytes(max_submitted_bytes));
}

void CheckedPrompts::read(const std::function<bool(PromptRow&&, std::int64_t)>& visit) const {
  for (Scratch::Reader reader(rows_); !reader.at_end();) {
    const auto start = take<RowStart>(reader);
    PromptRow row;
    for (std::size_t i = 0; i < text_fields.size(); ++i) row.*text_fields.at(i) = reader.read(start.sizes.at(i));
    if (start.seed >= 0) row.seed = static_cast<std::uint32_t>(start.seed);
    if (!visit(std::move(row), start.place)) return;
  }
}

void CheckedPrompts::check_ids(const IdSource& earlier) const {
  if (id_hashes_.size() == 0) return;
  Scratch earlier_hashes(scratch_folder_);
  earlier([&](const std::string& id) { put(earlier_hashes, hash_of(id)); });
  const std::set<std::size_t> suspects = repeated_hashes({&earlier_hashes, &id_hashes_});
  if (suspects.empty()) return;

  std::map<std::string, std::string> places;
  earlier([&](const std::string& id) {
    if (suspects.contains(hash_of(id))) places.emplace(id, "in the campaign");
  });
  read([&](const PromptRow& row, std::int64_t place) {
    if (row.id.empty() || !suspects.contains(hash_of(row.id))) return true;
    const auto [first, is_new] = places.emplace(row.id, reading_.describe(place));
    if (is_new) return true;
    refuse("{}: {}", reading_.describe(place), repeated_id_message(row.id, first->second));
  });
}

}  // namespace promptherd
