#include "worker/engine/text/grammar/grammar_compiler.hpp"

#include <algorithm>
#include <list>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/text/grammar/matching.hpp"

namespace promptherd {
namespace {

struct GrammarSource {
  std::string field;  // The parameter that it comes from.
  std::string text;
};

constexpr std::size_t most_grammars_kept = 64;

// An answer is one line, with one space after each comma and colon. So it cannot run on in blanks, and all that lies
// between two values is forced.
std::string with_fixed_spacing(Json schema) {
  schema["x-guidance"] = {{"item_separator", ", "}, {"key_separator", ": "}, {"whitespace_flexible", false}};
  return dump_json(schema);
}

std::optional<GrammarSource> source_in(const Settings& params, const AnswerReader& reader) {
  if (!reader.demanded_call().is_null()) return GrammarSource{"tools", with_fixed_spacing(reader.demanded_call())};
  if (params.find("regex") != nullptr) return GrammarSource{"regex", params.text("regex")};
  const Json* schema = params.find("json_schema");
  if (schema == nullptr) return std::nullopt;
  // As a schema, OpenAI's wrapping would allow any JSON.
  if (schema->contains("schema") && !schema->contains("type"))
    refuse_field("json_schema",
                 "'json_schema' has the schema wrapped in the key 'schema'. Give only what is in there.");
  return GrammarSource{"json_schema", with_fixed_spacing(*schema)};
}

[[noreturn]] void refuse_grammar(const std::string& field, const std::string& cause) {
  const auto after = [&](std::string_view start) { return cause.substr(cause.find(start) + start.size()); };
  if (constexpr std::string_view start = "Unimplemented keys: "; contains(cause, start)) {
    const auto keywords = try_parse_json(after(start));
    refuse_field(field, "'{}' has a keyword that cannot be enforced: {}. Leave that out, and check it in the results.",
                 field, keywords.is_array() ? join(keywords.get<std::vector<std::string>>(), ", ") : after(start));
  }
  if (constexpr std::string_view start = "Unknown format: "; contains(cause, start)) {
    refuse_field(field, "'{}' has the format '{}', which cannot be enforced. Leave it out, or give a 'pattern'.", field,
                 after(start));
  }
  if (contains(cause, "oneOf constraints"))
    refuse_field(field, "'{}' has a oneOf whose cases may overlap, which cannot be enforced. Use anyOf.", field);
  refuse_field(field, "'{}' cannot be enforced: {}. Correct or simplify it.", field, cause);
}

}  // namespace

struct GrammarCompiler::Compiled {
  using Entry = std::pair<std::string, std::shared_ptr<const crate::Matcher>>;  // By field and text.

  std::shared_ptr<const crate::Matcher> find(const GrammarSource& source);

  std::unique_ptr<crate::GrammarFactory, decltype(&crate::grammar_factory_free)> factory{nullptr,
                                                                                         crate::grammar_factory_free};
  std::list<Entry> recent;  // The last used is first.
};

std::shared_ptr<const crate::Matcher> GrammarCompiler::Compiled::find(const GrammarSource& source) {
  const std::string key = source.field + ' ' + source.text;
  if (const auto known = std::ranges::find(recent, key, &Entry::first); known != recent.end()) {
    recent.splice(recent.begin(), recent, known);
    return known->second;
  }
  std::string output;
  const std::shared_ptr<crate::Matcher> matcher(
      crate::matcher_new(factory.get(), crate::lend(source.field == "regex" ? "regex" : "json_schema"),
                         crate::lend(source.text), crate::into(output)),
      crate::matcher_free);
  // Some faults show only with the first mask.
  bool may_end = false;
  if (!matcher || !crate::matcher_mask(matcher.get(), &may_end, crate::into(output)))
    refuse_grammar(source.field, plain_cause(output));
  recent.emplace_front(key, matcher);
  if (recent.size() > most_grammars_kept) recent.pop_back();
  return matcher;
}

GrammarCompiler::GrammarCompiler(const Tokenizer& tokenizer, std::int64_t vocabulary)
    : tokenizer_(tokenizer), vocabulary_(vocabulary), compiled_(std::make_unique<Compiled>()) {}

GrammarCompiler::~GrammarCompiler() = default;

std::shared_ptr<Constraint> GrammarCompiler::constrain(const Settings& params, const AnswerReader& reader,
                                                       const std::set<TokenId>& end_tokens) {
  const std::optional<GrammarSource> source = source_in(params, reader);
  if (!source) return nullptr;
  if (!compiled_->factory) {
    std::string error;
    compiled_->factory.reset(
        crate::grammar_factory_new(tokenizer_.handle(), static_cast<std::size_t>(vocabulary_), crate::into(error)));
    if (!compiled_->factory) {
      refuse_field(source->field, "'{}' cannot be enforced with this model's tokenizer: {}. Use another model.",
                   source->field, plain_cause(error));
    }
  }
  return start_matching(compiled_->find(*source), {&tokenizer_, vocabulary_, reader, end_tokens});
}

void GrammarCompiler::check(const Prompter& prompter, const Settings& params) {
  constrain(params, AnswerReader(prompter, "", params), {});
}

}  // namespace promptherd
