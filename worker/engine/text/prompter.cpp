#include "worker/engine/text/prompter.hpp"

#include <algorithm>
#include <array>

#include "common/base/chat_rules.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "worker/engine/template/functions.hpp"
#include "worker/engine/template/sources.hpp"

namespace promptherd {
namespace {

Json message_of(const char* role, const Json& content) { return {{"role", role}, {"content", content}}; }

// OpenAI's API has a call's arguments as JSON in a string, and templates want the object.
void parse_call_arguments(Json& call) {
  Json& function = call.contains("function") ? call["function"] : call;
  if (Json arguments = try_parse_json(text_or_empty(function, "arguments")); arguments.is_object())
    function["arguments"] = std::move(arguments);
}

// A conversation's own system message wins over `system`.
Json conversation(const std::string& prompt, const Json& given, const Json* system) {
  Json turns = given.is_null() ? Json::array({message_of("user", prompt)}) : given;
  if (system != nullptr && text_or_empty(turns.at(0), "role") != "system")
    turns.insert(turns.begin(), message_of("system", *system));
  for (Json& turn : turns) {
    if (turn["content"].is_null()) turn["content"] = "";
    if (!turn.contains("tool_calls")) continue;
    for (Json& call : turn["tool_calls"]) parse_call_arguments(call);
  }
  return turns;
}

// Such as "<|im_start|>" or "[INST]". Empty if the text starts with nothing of the kind.
std::string_view leading_marker(std::string_view text) {
  if (!text.starts_with('<') && !text.starts_with('[')) return {};
  const std::size_t last = text.find_first_of(text.front() == '<' ? "> \n" : "] \n");
  return last == std::string_view::npos || trim(text.substr(last, 1)).empty() ? "" : text.substr(0, last + 1);
}

// The user's own variables for the template. It must read each of them.
Json chosen_variables(const Settings& params, const std::string& source) {
  Json chosen = params.child("chat_template_kwargs").json();
  if (const Json* thinks = params.find("enable_thinking")) {
    if (chosen.value("enable_thinking", *thinks) != *thinks)
      refuse_field("enable_thinking", "'enable_thinking' has another value in 'chat_template_kwargs'. Keep one.");
    chosen["enable_thinking"] = *thinks;
  }
  constexpr std::array ours = {"messages", "tools", "add_generation_prompt", "continue_final_message",
                               jinja::date_variable};
  for (const auto& item : chosen.items()) {
    const std::string& name = item.key();
    const char* field =
        params.find(name) != nullptr && name == "enable_thinking" ? "enable_thinking" : "chat_template_kwargs";
    if (is_listed(name, ours))
      refuse_field(field, "'chat_template_kwargs' cannot set '{}', which promptherd sets itself. Leave it out.", name);
    const bool is_met = name == "enable_thinking" && item.value() == false && !contains(source, "think");
    if (!is_met && !contains(source, name))
      refuse_field(field, "the model's chat template does not read '{}', so it would have no effect. Leave it out.",
                   shorten(name, 60));
  }
  return chosen;
}

// The text that a conversation ends in.
Json& final_text(Json& messages) {
  Json& content = messages.back()["content"];
  if (content.is_string()) return content;
  for (auto part = content.rbegin(); part != content.rend(); ++part) {
    if (part->contains("text") && part->at("text").is_string()) return (*part)["text"];
  }
  refuse_field("continue_final_message", "the last message has no text for 'continue_final_message' to continue.");
}

// `variables` with one change to each message. Null if that changes none.
Json with_changed_messages(const Json& variables, void (*change)(Json& message)) {
  Json changed = variables;
  for (Json& message : changed["messages"]) change(message);
  return changed == variables ? Json() : changed;
}

void rename_calls(Json& message) {
  if (!message.contains("tool_calls")) return;
  for (Json& call : message["tool_calls"]) {
    Json& function = call.contains("function") ? call["function"] : call;
    if (function.is_object()) function["name"] = text_or_empty(function, "name") + "_";
  }
}

void reword_tool_result(Json& message) {
  if (text_or_empty(message, "role") == "tool") message["content"] = dump_json(message["content"]) + "_";
}

Json in_parts(Json messages) {
  for (Json& message : messages) {
    if (Json& content = message["content"]; content.is_string())
      content = Json::array({{{"type", "text"}, {"text", content}}});
  }
  return messages;
}

}  // namespace

Prompter::Prompter(const fs::path& folder, const std::string& model_type)
    : tokenizer_(folder, model_type), guarded_(tokenizer_.special_spellings()) {
  try {
    if (const auto sources = read_chat_templates(folder)) {
      template_.emplace(sources->usual);
      study_template();
      if (sources->for_tools) tool_template_.emplace(*sources->for_tools);
    }
  } catch (const Error& error) {
    template_error_ = fmt::format(
        "cannot use the model's chat template: {} Write the prompts in the model's format and set raw=true.",
        error.what());
  }
}

// Finds the template's markers, in what it makes of a few plain conversations.
void Prompter::study_template() {
  const Json user = message_of("user", "Hello");
  const auto sample = [&](const Json& messages, bool prompts) {
    Disguise disguise(guarded_, "");
    Json variables = variables_for(messages, {Json::object(), ""}, disguise);
    variables["add_generation_prompt"] = prompts;
    return template_for(false).render(variables);
  };
  const auto shows = [&](const Json& messages) {
    try {
      return contains(sample(messages, true), "Hello");
    } catch (const Error&) {
      return false;
    }
  };
  needs_parts_ = !shows(Json::array({user})) && shows(in_parts(Json::array({user})));
  std::vector<std::string> samples = {sample(Json::array({user}), true)};
  if (trim(samples.front()).empty()) refuse("it writes nothing.");
  std::string turns;
  for (const Json& messages : {Json::array({user, message_of("assistant", "Hi"), user}),
                               Json::array({message_of("system", "Be brief."), user})}) {
    try {
      turns += samples.emplace_back(sample(messages, false));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): not every template takes every role.
    }
  }

  // DeepSeek's <｜User｜> is not declared special. <think> is not either, and means the same in a message.
  for (const auto& [spelling, token] : tokenizer_.added_tokens()) {
    if (!token.special && !leading_marker(spelling).empty() && !contains(spelling, "think") &&
        contains(turns, spelling))
      guarded_.add(spelling);
  }
  for (std::string_view text : samples) {
    // The first may be the start token, which a prompt is often written without.
    for (int count = 0; count < 2; ++count) {
      const std::string_view marker = leading_marker(text = trim(text));
      if (!marker.empty() && !is_listed(marker, openers_)) openers_.emplace_back(marker);
      text.remove_prefix(marker.size());
    }
  }
}

const jinja::Template& Prompter::template_for(bool has_tools) const {
  if (!template_) refuse("this model has no chat template.");
  return has_tools && tool_template_ ? *tool_template_ : *template_;
}

std::string Prompter::template_source() const { return template_ ? template_for(true).source() : ""; }

Json Prompter::variables_for(const Json& messages, const Settings& params, Disguise& disguise) const {
  const auto hide = [&](const Json& value) { return guards_ ? disguise.hide(value) : value; };
  const Json* tools = params.find("tools");
  const bool has_tools = tools != nullptr && !tools->empty();
  Json variables = {{"messages", hide(needs_parts_ ? in_parts(messages) : messages)},
                    {"add_generation_prompt", true},
                    {"tools", has_tools ? hide(*tools) : Json()},
                    {"documents", {}}};
  for (const auto& [name, token] : tokenizer_.named_tokens()) variables[name] = token;
  if (has_tools) variables["xml_tools"] = variables["tools"];  // SmolLM3's name for them.
  const Json chosen = chosen_variables(params, template_for(has_tools).source());
  for (const auto& item : chosen.items())
    variables[item.key()] = tokenizer_.named_tokens().contains(item.key()) ? item.value() : hide(item.value());
  if (const Json* date = params.find("date")) variables[jinja::date_variable] = *date;
  return variables;
}

// Refuses tools, calls and results that the template leaves out, which shows in that other ones give the same text.
std::string Prompter::render_whole(Json variables) const {
  const bool has_tools = !variables["tools"].is_null();
  const jinja::Template& chat = template_for(has_tools);
  std::string text;
  try {
    text = chat.render(variables);
  } catch (const Error& error) {
    refuse("the model's chat template rejects the prompt: {} {}", error.what(),
           text_or_empty(variables["messages"].at(0), "role") == "system"
               ? "Try without 'system'."
               : "Write it in the model's format and set raw=true.");
  }
  const auto changes_nothing = [&](const Json& other) {
    try {
      return !other.is_null() && chat.render(other) == text;
    } catch (const Error&) {
      return false;
    }
  };

  if (has_tools) {
    Json without = variables;
    without["tools"] = nullptr;
    without.erase("xml_tools");
    if (changes_nothing(without)) {
      // Phi-4-mini's template reads them from the system message, as a string.
      Json& messages = variables["messages"];
      if (text_or_empty(messages.at(0), "role") != "system")
        messages.insert(messages.begin(), message_of("system", ""));
      without = variables;
      messages[0]["tools"] = jinja::to_python_json(variables["tools"]);
      if (contains(chat.source(), "tools")) text = chat.render(variables);
      if (!contains(chat.source(), "tools") || changes_nothing(without)) {
        refuse_field("tools",
                     "the model's chat template leaves 'tools' out, so the model would not see them. Choose a model "
                     "that is trained for tools, or describe them in the prompt.");
      }
    }
  }
  if (guards_ && (changes_nothing(with_changed_messages(variables, rename_calls)) ||
                  changes_nothing(with_changed_messages(variables, reword_tool_result)))) {
    refuse_field("messages",
                 "the model's chat template leaves out 'tool_calls' or the messages of a 'tool', so the model would "
                 "not see them. Choose a model that is trained for tools, or write them as plain messages.");
  }
  return text;
}

// Up to the end of the last message's text, which a tag shows. The tag's blank tells whether the template trims.
std::string Prompter::render_unfinished(Json variables) const {
  constexpr std::string_view tag = "WHERE_THE_MESSAGE_GOES_ON";
  final_text(variables["messages"]).get_ref<std::string&>() += fmt::format("{} ", tag);
  variables["add_generation_prompt"] = false;
  std::string text = render_whole(std::move(variables));
  const std::size_t end = text.rfind(tag);
  if (end == std::string::npos) {
    refuse_field("continue_final_message",
                 "the model's chat template leaves the last message out, so 'continue_final_message' cannot continue "
                 "it. Write the conversation in the model's format and set raw=true.");
  }
  const bool trims = text.compare(end + tag.size(), 1, " ") != 0;
  text.resize(end);
  if (trims) text.erase(text.find_last_not_of(" \t\n\v\f\r") + 1);
  return text;
}

EncodedPrompt Prompter::encode_raw(const std::string& prompt) const {
  const auto& [before, after] = tokenizer_.frame();
  std::vector<TokenId> tokens = tokenizer_.encode(prompt, false);
  const bool has_start = std::ranges::mismatch(before, tokens).in1 == before.end();
  if (!has_start || !guards_) tokens.insert(tokens.begin(), before.begin(), before.end());
  tokens.insert(tokens.end(), after.begin(), after.end());
  return {prompt, std::move(tokens)};
}

EncodedPrompt Prompter::encode(const Request& request) const {
  refuse_unseen_pictures(request);
  return encode(request.prompt, Settings(request.params, "the parameters"), request.messages, request.pictures.get());
}

EncodedPrompt Prompter::encode(const std::string& prompt, const Settings& params, const Json& given,
                               const ShownPictures* pictures) const {
  if (params.flag("raw", false) || !has_chat_template()) {
    refuse_chat_params(params.json(), !given.is_null(), has_chat_template());
    return encode_raw(prompt);
  }
  if (!template_error_.empty()) refuse("{}", template_error_);
  if (guards_ && given.is_null()) refuse_formatted_prompt(prompt, openers_);
  if (guards_) refuse_unsettled_ending(given, params.json());

  const Json messages = conversation(prompt, given, params.find("system"));
  Disguise disguise(guarded_, dump_json(messages) + dump_json(params.json()) + template_for(false).source());
  Json variables = variables_for(messages, params, disguise);
  const bool continues =
      params.flag("continue_final_message", false) && text_or_empty(messages.back(), "role") == "assistant";
  const std::string rendered = continues ? render_unfinished(std::move(variables)) : render_whole(std::move(variables));
  const auto [text, marked, mark] = disguise.reveal(pictures != nullptr ? pictures->replace_marks(rendered) : rendered);
  // The template writes <s> and the like itself.
  EncodedPrompt encoded{.text = text, .tokens = tokenizer_.encode(marked, false, mark), .is_chat = true};
  if (pictures != nullptr) encoded.pictures = pictures->find_in(encoded.tokens);
  return encoded;
}

}  // namespace promptherd
