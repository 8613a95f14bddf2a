#include "server/intake/checked_prompts.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <set>

#include <boost/unordered/unordered_flat_set.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// One that starts with a bracket may be in a chat template's format already.
bool is_plain_text(const NewPrompt& prompt) {
  return prompt.params.is_null() && prompt.messages.is_null() && prompt.attachments.is_null() && prompt.turns.empty() &&
         !trim(prompt.text).starts_with('<') && !trim(prompt.text).starts_with('[');
}

// Precedes the texts of a row.
struct RowStart {
  std::int64_t place;
  std::int64_t seed;  // Negative if there is none.
  std::int64_t awaits;
  std::array<std::uint32_t, 10> sizes;
};

constexpr std::array text_fields = {
    &PromptRow::id,      &PromptRow::params,        &PromptRow::meta,           &PromptRow::messages,
    &PromptRow::refusal, &PromptRow::refused_field, &PromptRow::implied_params, &PromptRow::attachments,
    &PromptRow::turns,   &PromptRow::text};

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

// Calls `visit` with each hash of the sources and its place among them all.
template <class Visit>
void for_each_hash(std::initializer_list<const Scratch*> sources, const Visit& visit) {
  std::size_t place = 0;
  std::array<std::uint64_t, 4096> block{};
  for (const Scratch* source : sources) {
    Scratch::Reader reader(*source);
    for (auto left = static_cast<std::size_t>(source->size()); left > 0;) {
      const std::size_t bytes = std::min(left, sizeof block);
      reader.read(bytes).copy(reinterpret_cast<char*>(block.data()), bytes);
      for (const std::uint64_t hash : std::span(block).first(bytes / sizeof(std::uint64_t))) visit(hash, place++);
      left -= bytes;
    }
  }
}

// Whether each hash equals an earlier one. Each pass remembers one share of them, to keep memory the same.
std::vector<bool> find_repeats(std::initializer_list<const Scratch*> sources) {
  constexpr std::size_t share = 1'500'000;
  std::size_t count = 0;
  for (const Scratch* source : sources) count += static_cast<std::size_t>(source->size()) / sizeof(std::uint64_t);
  const std::size_t passes = std::bit_ceil(count / share + 1);
  std::vector<bool> repeats(count);
  boost::unordered_flat_set<std::uint64_t> seen(count / passes);
  for (std::size_t pass = 0; pass < passes; ++pass) {
    seen.clear();
    for_each_hash(sources, [&](std::uint64_t hash, std::size_t place) {
      if ((hash & (passes - 1)) == pass && !seen.insert(hash).second) repeats[place] = true;
    });
  }
  return repeats;
}

// Some of the hashes that occur twice, if any does.
std::set<std::size_t> repeated_hashes(std::initializer_list<const Scratch*> sources) {
  const std::vector<bool> repeats = find_repeats(sources);
  std::set<std::size_t> repeated;
  for_each_hash(sources, [&](std::uint64_t hash, std::size_t place) {
    if (repeats[place] && repeated.size() < 1000) repeated.insert(hash);
  });
  return repeated;
}

}  // namespace

std::string repeated_id_message(const std::string& id, const std::string& first_place) {
  return marked(
      "an earlier prompt has the id {} too ({}). Make the ids unique, or <<@pass keep id>> to keep them in meta.",
      shorten(id, 60), first_place);
}

PromptRow row_of(const NewPrompt& prompt) {
  const auto text = [](const Json& value) { return value.empty() ? "" : dump_json(value); };
  return {.text = prompt.text,
          .params = text(prompt.params),
          .meta = text(prompt.meta),
          .messages = text(prompt.messages),
          .refusal = in_api_terms(prompt.refusal),
          .refused_field = prompt.refused_field,
          .implied_params = text(prompt.implied_params),
          .attachments = text(prompt.attachments),
          .turns = text(prompt.turns),
          .awaits = prompt.awaits};
}

void complete_prompt(const NewPrompt& prompt, bool is_second_run, const Completion& complete, const PromptSink& sink) {
  if (!complete || (is_plain_text(prompt) && !is_second_run)) {
    sink(prompt);
    return;
  }
  NewPrompt completed = prompt;
  try {
    complete(completed, is_second_run);
  } catch (const Error& error) {
    if (!prompt.fails_alone) throw;
    completed.refusal = error.marked();
    completed.refused_field = error.data().field;
  }
  sink(completed);
}

CheckedPrompts::CheckedPrompts(const GivenPrompts& given, const Declaration& engine, std::uint32_t seed,
                               const fs::path& scratch_folder, const Completion& complete,
                               const std::function<void()>& check_wanted)
    : attachments_(given.attachments()),
      variations_(given.variations()),
      seed_(seed),
      scratch_folder_(scratch_folder),
      rows_(scratch_folder),
      id_hashes_(scratch_folder) {
  std::error_code unknown;  // Then the free space counts as unlimited.
  const std::uintmax_t free_bytes = fs::space(scratch_folder.parent_path(), unknown).available;
  const ReadLimits limits{check_wanted, static_cast<std::int64_t>(std::min<std::uintmax_t>(free_bytes, INT64_MAX)),
                          true};
  const PromptSink add_one = [this](const NewPrompt& prompt) { add(prompt); };
  Scratch request_hashes(scratch_folder);
  bool has_met_plain_text = false;
  reading_ = given.read(engine, seed, limits, [&](const NewPrompt& prompt) {
    // The campaign's parameters may suit no plain text at all, so the first one stands for the rest.
    if (!has_met_plain_text && complete && is_plain_text(prompt) && !prompt.fails_alone && prompt.awaits < 0) {
      has_met_plain_text = true;
      NewPrompt first = prompt;
      complete(first, false);
    }
    if (count_ % variations_.factor() == 0) put(request_hashes, given.hash_of(prompt, count_));
    complete_prompt(prompt, variations_.turn_of(count_) == 1, complete, add_one);
  });
  repeats_ = find_repeats({&request_hashes});
  check_ids([](const auto&) {});
}

void CheckedPrompts::add(const NewPrompt& prompt) {
  RowStart start{prompt.place, prompt.seed ? std::int64_t{*prompt.seed} : -1, prompt.awaits, {}};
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
  add_field(prompt.implied_params);
  add_field(prompt.attachments);
  add_field(prompt.turns);
  add_field(prompt.text);
  put(rows_, start);
  rows_.write(texts_);
  ++count_;
  if (rows_.size() > max_submitted_bytes)
    refuse("the prompts come to more than {}. Submit them in parts, and append the later ones.",
           format_bytes(max_submitted_bytes));
}

void CheckedPrompts::read(std::int64_t first, const std::function<void(CheckedPrompt&&)>& visit) const {
  Scratch::Reader reader(rows_);
  for (std::int64_t index = 0; index < count_; ++index) {
    const auto start = take<RowStart>(reader);
    PromptRow row{.awaits = start.awaits};
    for (std::size_t i = 0; i < text_fields.size(); ++i) row.*text_fields.at(i) = reader.read(start.sizes.at(i));
    const bool repeats = repeats_[static_cast<std::size_t>(variations_.source_of(index))];
    row.seed =
        start.seed >= 0 ? static_cast<std::uint32_t>(start.seed) : variations_.seed_of(index, repeats, seed_, first);
    visit({std::move(row), start.place, variations_.unswept(index), start.seed >= 0});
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
  read(0, [&](const CheckedPrompt& prompt) {
    const std::string& id = prompt.row.id;
    if (id.empty() || !suspects.contains(hash_of(id))) return;
    const auto [first, is_new] = places.emplace(id, reading_.describe(prompt.place));
    if (!is_new) refuse("{}: {}", reading_.describe(prompt.place), repeated_id_message(id, first->second));
  });
}

}  // namespace promptherd
