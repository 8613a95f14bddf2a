#include "server/intake/given_prompts.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/wire/campaign_fields.hpp"
#include "server/intake/read_options.hpp"
#include "server/intake/setting_columns.hpp"
#include "server/intake/shuffle.hpp"
#include "server/intake/stored_prompts.hpp"
#include "server/intake/uploads.hpp"

namespace promptherd {
namespace {

// Prompts up to this size cost too little to be worth measuring first.
constexpr std::int64_t small_submission_bytes = std::int64_t{64} << 20U;

fs::path base_in(const Json& body) {
  const fs::path path = text_or_empty(body, "path");
  return path.is_absolute() ? path.parent_path() : fs::path();
}

Json describe_source(const Json& body, const std::string& name, std::int64_t size, const std::string& digest) {
  Json options = Json::object();
  for (const Field& field : reading_fields()) {
    if (field.decides_results && find_member(body, field.key) != nullptr) options[field.key] = body.at(field.key);
  }
  return {{"name", name},
          {"path", body.value("path", Json())},
          {"size", size},
          {"sha256", digest},
          {"options", std::move(options)}};
}

// Of prompts that the request itself holds under that key.
Json describe_source(const Json& body, const std::string& key) {
  const std::string text = dump_json(body.at(key));
  return describe_source(body, key, std::ssize(text), sha256(text));
}

// Calls `check_wanted` whenever another few megabytes of work are done. Each item counts as at least a kilobyte.
class WorkMeter {
 public:
  explicit WorkMeter(const ReadLimits& limits) : limits_(limits) {}

  void add(std::int64_t bytes) {
    bytes_ += bytes;
    unchecked_ += bytes + 1024;
    if (unchecked_ < 4 << 20) return;
    unchecked_ = 0;
    limits_.check_wanted();
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  const ReadLimits& limits_;
  std::int64_t bytes_ = 0;
  std::int64_t unchecked_ = 0;
};

std::int64_t prompt_bytes(const NewPrompt& prompt) {
  return std::ssize(prompt.text) + bytes_in(prompt.id) + bytes_in(prompt.params) + bytes_in(prompt.meta) +
         bytes_in(prompt.messages);
}

}  // namespace

GivenPrompts::GivenPrompts(Json& body, const fs::path& uploads_folder, std::optional<EarlierResults> earlier)
    : options_(read_options(body, earlier)),
      variations_(body),
      sample_(count_in(body, "sample")),
      limit_(count_in(body, "limit").value_or(INT64_MAX)),
      earlier_(std::move(earlier)),
      attachments_(std::make_shared<Attachments>(
          Attachments::Places{uploads_folder.parent_path(), base_in(body), earlier_ ? earlier_->campaign : 0})) {
  const auto is_given = [&](const char* key) { return find_member(body, key) != nullptr; };
  if (std::ranges::count_if(std::array{"prompts", "upload", "recipe", "from"}, is_given) != 1)
    refuse("give either 'prompts' or 'upload', or else a 'recipe' or a campaign to take them 'from'.");
  if (is_given("from") && !earlier_)
    refuse_field("from", "<<@from>> makes a new campaign, and cannot add to one. Submit it by itself.");
  if (is_given("upload")) {
    take_upload(body, find_upload(uploads_folder, text_or_empty(body, "upload")));
    if (file_ && !is_stored()) return;
  } else if (earlier_) {
    source_ = describe_source(body, "from");
    source_["name"] = source_["options"]["from"] = name_ = campaign_label(earlier_->campaign);
  } else if (is_given("recipe")) {
    source_ = describe_source(body, "recipe");
    take_recipe(body.at("recipe"), "the recipe");
  } else {
    source_ = describe_source(body, "prompts");
    list_ = std::move(body["prompts"]);
    if (!list_.is_array()) refuse("'prompts' must be a list, not {}.", describe_json(list_));
    if (list_.empty()) refuse("'prompts' is empty. Give at least one.");
  }
  for (const char* key : {"sheet", "encoding", "delimiter", "quoting", "header_line"}) {
    if (is_given(key)) refuse("<<@{}>> is for a file of prompts. Leave it out.", key);
  }
}

void GivenPrompts::take_upload(const Json& body, PromptFile file) {
  source_ = describe_source(body, file.name, file.size, file.sha256);
  if (!file.url.empty()) source_["url"] = file.url;
  for (const PromptFile& part : file.parts)
    source_["parts"].push_back({{"name", part.name}, {"size", part.size}, {"sha256", part.sha256}});
  if (!file.origin.is_null()) {
    source_["again"] = file.origin;
    for (const char* key : {"column", "attach", "turns", "keep", "drop_last_answer"}) {
      // Naming the attached columns again allows a template without a placeholder, as it did the first time.
      const Json* given = find_member(body, key);
      if (given != nullptr && *given != file.origin.at("options").value(key, Json()))
        refuse_field(key, "<<@{}>> is for a file, and {} have been read already. Leave it out.", key, file.name);
    }
  } else if (!file.format.empty()) {
    source_["options"]["input_format"] = file.format;
  }
  attachments_->uploaded() = UploadedFiles(file);
  if (file.named_format() == "recipe") {
    take_recipe(read_recipe_file(file), file.name);
    return;
  }
  name_ = file.name;
  file_ = std::move(file);
}

void GivenPrompts::pass_files(const Json& body) {
  if (!earlier_) return;
  earlier_->passes_files = true;
  options_ = read_options(body, earlier_);
}

void GivenPrompts::take_recipe(const Json& recipe, std::string name) {
  if (!options_.column.empty()) refuse("a recipe has no columns. Leave out <<@column>>.");
  name_ = std::move(name);
  Reading reading{.name = name_};
  with_place(reading, [&] {
    const Recipe& taken = recipe_.emplace(Recipe::from(recipe, options_.prompt_template));
    options_.prompt_template = taken.prompt_template;
    if (!sample_) sample_ = taken.sample;
  });
}

// No prompt is made here, so the cost is that of reading the file once, however much the options would multiply it.
GivenPrompts::Source GivenPrompts::measure(const ReadLimits& limits) const {
  const std::int64_t needed = sample_ || limit_ == INT64_MAX ? INT64_MAX : (limit_ - 1) / variations_.factor() + 1;
  if (recipe_) {
    const PromptTemplate& text = recipe_->prompt_template;
    return {count_combinations(recipe_->variables),
            text.fixed_bytes() + mean_combination_bytes(recipe_->variables, needed, text.placeholders())};
  }
  std::int64_t count = 0;
  std::int64_t filled_bytes = 0;
  WorkMeter meter(limits);
  Reading reading{.name = name_, .format = "list"};
  const auto add = [&](const Json& record) {
    meter.add(bytes_in(record));
    if (options_.prompt_template) filled_bytes += options_.prompt_template->filled_bytes(record);
    if (++count == needed || (!sample_ && meter.bytes() > max_submitted_bytes)) throw Enough();
  };
  with_place(reading, [&] {
    if (file_) (is_stored() ? read_stored_records : read_records)(*file_, options_, reading, add);
    if (earlier_) earlier_->read(add);
    for (const Json& record : list_) {
      ++reading.place;
      add(record);
    }
  });
  return {count, (meter.bytes() + filled_bytes) / std::max<std::int64_t>(count, 1) + 1};
}

void GivenPrompts::check_size(const Source& source, const ReadLimits& limits) const {
  if (source.count == 0) return;  // Reading them says that the file is empty.
  if (sample_ && *sample_ > source.count) {
    refuse("{} gives {}, too few for a sample of {}. Lower <<@sample>>; <<@repeat>> runs each several times.", name_,
           count_of(source.count, "prompt"), *sample_);
  }
  const std::int64_t count = std::min(limit_, capped_product(sample_.value_or(source.count), variations_.factor()));
  const std::string mend = marked("<<@Pass sample>> or <<@limit>>{}.",
                                  variations_.factor() > 1 ? marked(", or lower <<@repeat>> and <<@sweep>>") : "");
  if (count > max_submitted_prompts) {
    refuse("{} would give {}{} prompts, and one submission takes {}. {}", name_, count == INT64_MAX ? "over " : "",
           count, max_submitted_prompts, mend);
  }
  const std::int64_t bytes = capped_product(count, source.mean_bytes + variations_.added_bytes(count));
  if (bytes > max_submitted_bytes) {
    refuse("{} would give more than {} of prompts, which is the most that one submission takes. {}", name_,
           format_bytes(max_submitted_bytes), mend);
  }
  // The checked prompts stay on disk until the database has them all.
  if (bytes > small_submission_bytes && 2 * bytes > limits.free_disk_bytes) {
    fail(ErrorKind::storage, "{} would need about {} of disk space, and the home has {} free. Make room. {}", name_,
         format_bytes(2 * bytes), format_bytes(limits.free_disk_bytes), mend);
  }
}

Reading GivenPrompts::read(const Declaration& engine, std::uint32_t seed, const ReadLimits& limits,
                           const PromptSink& sink) const {
  // A file that is taken as it stands is seldom worth a second pass. It is measured only once it turns out to swell, as
  // a spreadsheet does whose rows all share one long cell.
  Source source;
  std::int64_t measure_at = INT64_MAX;
  if (file_ && !sample_ && !options_.prompt_template && variations_.factor() == 1) {
    measure_at = small_submission_bytes + 20 * file_->size;
  } else {
    source = measure(limits);
    check_size(source, limits);
  }

  std::int64_t count = 0;
  WorkMeter meter(limits);
  const PromptSink counted = [&](const NewPrompt& prompt) {
    if (++count > max_submitted_prompts)
      refuse("one submission takes {} prompts. Split the file, and append the rest.", max_submitted_prompts);
    meter.add(prompt_bytes(prompt));
    if (meter.bytes() > measure_at) {
      measure_at = INT64_MAX;
      check_size(measure(limits), limits);
    }
    sink(prompt);
    if (count == limit_) throw Enough();
  };
  std::int64_t with_empty_cells = 0;
  std::int64_t without_files = 0;
  const PromptSink varied = [&](const NewPrompt& prompt) {
    with_empty_cells += prompt.has_empty_cell ? 1 : 0;
    if (!prompt.attachments.is_null()) {
      limits.check_wanted();
      variations_.expand(with_attachments(prompt, engine, limits.keeps_attachments), engine, counted);
      return;
    }
    without_files += options_.attach.empty() || earlier_ ? 0 : 1;
    variations_.expand(prompt, engine, counted);
  };
  Reading reading = read_taken(engine, seed, source, limits, varied);
  if (const UploadedFiles& uploaded = attachments_->uploaded();
      !uploaded.empty() && !uploaded.was_any_found() && options_.attach.empty()) {
    const std::string message = marked(
        "files were uploaded together with {}, and no prompt has any. Name their column with <<@attach>>, or leave "
        "them out.",
        name_);
    throw RefusedFile(Error(ErrorKind::bad_input, message, {.field = "attach"}), reading.found_columns);
  }
  review_setting_columns(reading);
  if (with_empty_cells > 0)
    reading.notices.push_back(
        marked("{}: in {}, <<@template>> was filled with an empty cell.", name_, count_of(with_empty_cells, "row")));
  if (without_files > 0)
    reading.notices.push_back(marked("{}: <<@attach>> found no file in {}.", name_, count_of(without_files, "row")));
  if (const std::int64_t factor = variations_.factor(); factor > 1 && count == limit_) {
    const std::string rest =
        count % factor == 0 ? "" : fmt::format(" and {} of the {} runs of the next", count % factor, factor);
    reading.notices.push_back(
        marked("<<@limit>> counts runs, and each prompt has {0}. So {1} are all runs of {2}{3}. For {1} prompts, "
               "<<@pass limit {4}>>.",
               factor, count, count_of(count / factor, "prompt"), rest, capped_product(count, factor)));
  }
  return reading;
}

// An engine that declares its task takes nothing but pictures.
NewPrompt GivenPrompts::with_attachments(NewPrompt prompt, const Declaration& engine, bool keep) const {
  try {
    if (prompt.attachments.size() > max_attachments)
      refuse("it has {} attachments, and the limit is {}. Give it fewer.", prompt.attachments.size(), max_attachments);
    for (Json& file : prompt.attachments) file = attachments_->take(file, engine.task.has_value(), keep);
  } catch (const Error& error) {
    if ((!prompt.fails_alone && !earlier_) || error.kind() != ErrorKind::bad_input) throw;
    prompt.refusal = error.marked();
    prompt.attachments = prompt.messages = nullptr;
  }
  return prompt;
}

std::vector<NewPrompt> GivenPrompts::read_result(Json line, const Declaration& engine) const {
  Reading reading{.name = name_, .format = "campaign", .records = 1};
  NewPrompt prompt;
  try {
    prompt = PromptReader(engine, OtherKeys::keep, options_, reading).read(std::move(line));
  } catch (const Error& error) {
    prompt.refusal = error.marked();
  }
  std::vector<NewPrompt> prompts;
  variations_.expand(with_attachments(std::move(prompt), engine, true), engine,
                     [&](const NewPrompt& each) { prompts.push_back(each); });
  return prompts;
}

// All of them, or the sample.
Reading GivenPrompts::read_taken(const Declaration& engine, std::uint32_t seed, const Source& source,
                                 const ReadLimits& limits, const PromptSink& sink) const {
  if (recipe_) return read_recipe(*recipe_, engine, seed, sink);
  if (!sample_) return read_all(engine, seed, sink);
  WorkMeter meter(limits);

  std::uint64_t index = 0;
  return read_all(engine, seed, [&](const NewPrompt& prompt) {
    meter.add(prompt_bytes(prompt));
    if (std::cmp_less(shuffled(index++, static_cast<std::uint64_t>(source.count), seed), *sample_)) sink(prompt);
  });
}

Reading GivenPrompts::read_all(const Declaration& engine, std::uint32_t seed, const PromptSink& sink) const {
  if (file_ && is_stored()) return read_stored_prompts(*file_, engine, options_, seed, sink);
  if (file_) return read_prompt_file(*file_, engine, sink, options_);
  Reading reading{.name = name_, .format = earlier_ ? "campaign" : "list"};
  const bool has_columns =
      !options_.column.empty() || options_.prompt_template || !options_.keep.empty() || !options_.attach.empty();
  PromptReader reader(engine, has_columns ? OtherKeys::keep : OtherKeys::refuse, options_, reading);
  with_place(reading, [&] {
    if (earlier_) earlier_->read([&](Json&& line) { sink(reader.read(std::move(line))); });
    for (const Json& record : list_) {
      ++reading.place;
      sink(reader.read(record));
    }
  });
  return reading;
}

Reading GivenPrompts::read_recipe(const Recipe& recipe, const Declaration& engine, std::uint32_t seed,
                                  const PromptSink& sink) const {
  const std::int64_t combinations = count_combinations(recipe.variables);
  Reading reading{.name = name_, .format = "recipe"};
  PromptReader reader(engine, OtherKeys::keep, options_, reading);
  with_place(reading, [&] {
    for (std::int64_t index = 0; index < sample_.value_or(combinations); ++index) {
      sink(reader.read(sample_ ? recipe.draw(index, seed) : combination_at(recipe.variables, index)));
    }
  });
  return reading;
}

}  // namespace promptherd
