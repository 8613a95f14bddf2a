#include "worker/engine/text/answer/tool_calls.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd {

// A call is a JSON object with a name and arguments, or a list of such objects.
struct CallStyle {
  std::string_view sign;  // What only this style's chat templates have.
  std::string_view opening;
  std::string_view closing{};
  std::string_view other_opening{};
  std::string_view arguments_key = "arguments";
};

namespace {

constexpr std::array<CallStyle, 4> call_styles = {{
    {.sign = "<tool_call>", .opening = "<tool_call>", .closing = "</tool_call>"},  // Hermes
    {.sign = "[AVAILABLE_TOOLS]", .opening = "[TOOL_CALLS]"},                      // Mistral
    {.sign = "<|tool|>", .opening = "<|tool_call|>", .closing = "<|/tool_call|>", .other_opening = "functools"},  // Phi
    {.sign = "<|start_header_id|>", .opening = "<|python_tag|>", .arguments_key = "parameters"},  // Llama 3
}};

// Mistral's later models write NAME[ARGS]{...}, or NAME[CALL_ID]ID[ARGS]{...}.
constexpr std::string_view arguments_marker = "[ARGS]";
constexpr std::string_view id_marker = "[CALL_ID]";

const CallStyle& style_of(std::string_view chat_template) {
  const auto* style =
      std::ranges::find_if(call_styles, [&](const CallStyle& each) { return contains(chat_template, each.sign); });
  // Qwen3-Coder and GLM have Hermes' markers around XML.
  const bool writes_xml = contains(chat_template, "<parameter=") || contains(chat_template, "<arg_key>");
  if (style != call_styles.end() && !writes_xml && contains(chat_template, "tools")) return *style;
  refuse_field("tools",
               "the built-in engine reads calls of 'tools' in the styles of Qwen and SmolLM3 (Hermes), Llama 3.1 to "
               "3.3, Mistral and Phi-4-mini, and this model's chat template has none of them. Use such a model, or "
               "<<@pass engine vllm>>.");
}

// Templates take a function with or without OpenAI's wrapping.
Json function_in(const Json& tool) { return tool.contains("function") ? tool.at("function") : tool; }

Json schema_of_call(const Json& function, std::string_view arguments_key, std::size_t place) {
  const Json* parameters = find_member(function, "parameters");
  Json arguments = parameters != nullptr ? expect_object(*parameters, "a tool's 'parameters'")
                                         : Json{{"additionalProperties", false}};
  arguments["type"] = "object";
  arguments["$id"] = fmt::format("tool-{}.json", place);  // Its references go on starting from it.
  return {{"type", "object"},
          {"properties", {{"name", {{"const", function.at("name")}}}, {arguments_key, std::move(arguments)}}},
          {"required", Json::array({"name", arguments_key})},
          {"additionalProperties", false}};
}

Json schema_of_choice(const Json& choice, const Json& tools, std::string_view arguments_key) {
  Json calls = Json::array();
  for (const Json& tool : tools) {
    const Json function = function_in(tool);
    if (choice == "required" || function.at("name") == text_or_empty(function_in(choice), "name"))
      calls.push_back(schema_of_call(function, arguments_key, calls.size()));
  }
  if (!calls.empty()) return {{"anyOf", std::move(calls)}};
  refuse_field("tool_choice",
               R"('tool_choice' must be "auto", "none", "required" or {{"type": "function", "function": {{"name": )"
               R"(...}}}} with the name of one of the 'tools', not {}.)",
               describe_json(choice));
}

void skip_any_of(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

bool skip_marker(std::string_view& text, std::string_view marker) {
  skip_any_of(text, " \t\r\n");
  if (marker.empty() || !text.starts_with(marker)) return false;
  text.remove_prefix(marker.size());
  return true;
}

// Takes the object or the list that `text` starts with. Its end is found by its brackets, since a string in it may
// spell a marker.
Json take_json(std::string_view& text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (in_string && c == '\\') ++at;
    if (c == '"') in_string = !in_string;
    if (!in_string && (c == '{' || c == '[')) ++depth;
    if (!in_string && (c == '}' || c == ']')) --depth;
    if (depth > 0) continue;
    Json value = try_parse_json(text.substr(0, at + 1));
    text.remove_prefix(at + 1);
    return value.is_structured() ? value : Json();
  }
  return {};
}

// Null if `written` is no call.
Json function_called(const Json& written) {
  const Json* arguments = find_member(written, "arguments");
  if (arguments == nullptr) arguments = find_member(written, "parameters");
  Json parsed = arguments != nullptr ? *arguments : Json::object();
  if (parsed.is_string()) parsed = try_parse_json(parsed.get<std::string>());
  const std::string name = text_or_empty(written, "name");
  if (name.empty() || !parsed.is_object()) return {};
  // Anything else beside the name would be lost.
  if (arguments == nullptr && written.size() > 1) return {};
  return {{"name", name}, {"arguments", dump_json(parsed)}};
}

// Nine letters and digits, as Mistral's templates demand when the conversation goes on.
std::string draw_call_id(std::mt19937_64& random) {
  constexpr std::string_view characters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::string id(9, ' ');
  for (char& c : id) c = characters[random() % characters.size()];
  return id;
}

}  // namespace

ToolCalls::ToolCalls(std::string_view chat_template, const Settings& params) {
  const Json* tools = params.find("tools");
  const Json choice = params.find("tool_choice") != nullptr ? *params.find("tool_choice") : Json("auto");
  if (choice == "none") return;
  if (tools == nullptr || tools->empty()) {
    if (choice != "auto")
      refuse_field("tool_choice", "'tool_choice' asks for a call, and there are no 'tools'. Add them.");
    return;
  }
  for (const Json& tool : *tools) {
    if (names_.emplace_back(text_or_empty(function_in(tool), "name")).empty()) {
      refuse_field("tools",
                   R"(each of 'tools' must be like {{"type": "function", "function": {{"name": ...}}}}, not {}.)",
                   describe_json(tool));
    }
  }
  style_ = &style_of(chat_template);
  if (choice != "auto") demanded_ = schema_of_choice(choice, *tools, style_->arguments_key);
  reads_unmarked_ = !demanded_.is_null() || params.find("json_schema") == nullptr;
}

std::vector<std::string_view> ToolCalls::markers() const {
  if (style_ == nullptr) return {};
  return {style_->opening, style_->closing, arguments_marker, id_marker};
}

// The functions that the start of `rest` calls. None if it is malformed, and `rest` is then as it was.
Json ToolCalls::take_one(std::string_view& rest) const {
  std::string_view text = rest;
  skip_any_of(text, " \t\r\n");
  Json written;
  if (const std::size_t marker = text.find(arguments_marker); marker < text.find('{')) {
    const std::string_view name = trim(text.substr(0, std::min(marker, text.find(id_marker))));
    text.remove_prefix(marker);
    skip_marker(text, arguments_marker);
    skip_any_of(text, " \t\r\n");
    written = {{"name", name}, {"arguments", take_json(text)}};
  } else {
    written = take_json(text);
  }
  Json functions = written.is_array() ? written : Json::array({written});
  for (Json& function : functions) function = function_called(function);
  if (functions.empty() || is_listed(Json(), functions)) return Json::array();
  skip_marker(text, style_->closing);
  rest = text;
  return functions;
}

// Without a marker, only an answer that is nothing but calls of the given tools counts.
Json ToolCalls::take_unmarked(std::string& text) const {
  Json functions = Json::array();
  std::string_view rest = text;
  skip_marker(rest, style_->opening);
  for (; !rest.empty(); skip_any_of(rest, " \t\r\n;,")) {
    const Json more = take_one(rest);
    if (more.empty()) return more;
    functions.insert(functions.end(), more.begin(), more.end());
  }
  const auto is_known = [&](const Json& function) { return is_listed(text_or_empty(function, "name"), names_); };
  if (!std::ranges::all_of(functions, is_known)) return Json::array();
  if (!functions.empty()) text.clear();
  return functions;
}

Json ToolCalls::take_marked(std::string& text) const {
  const std::string_view opening =
      contains(text, style_->opening) || style_->other_opening.empty() ? style_->opening : style_->other_opening;
  Json functions = Json::array();
  std::string said;
  std::string_view rest = text;
  for (std::size_t at = 0; (at = rest.find(opening)) != std::string_view::npos;) {
    said += rest.substr(0, at);
    rest.remove_prefix(at + opening.size());
    const Json more = take_one(rest);
    if (more.empty()) said += opening;
    functions.insert(functions.end(), more.begin(), more.end());
  }
  if (!functions.empty()) text = trim(said.append(rest));
  return functions;
}

Json ToolCalls::take(std::string& text, std::uint64_t salt) const {
  if (style_ == nullptr) return Json::array();
  std::vector<std::uint32_t> material = {static_cast<std::uint32_t>(salt), static_cast<std::uint32_t>(salt >> 32U)};
  for (const char c : text) material.push_back(static_cast<unsigned char>(c));
  std::seed_seq seeds(material.begin(), material.end());
  std::mt19937_64 random(seeds);

  Json calls = reads_unmarked_ ? take_unmarked(text) : Json::array();
  if (calls.empty()) calls = take_marked(text);
  for (Json& call : calls) call = {{"id", draw_call_id(random)}, {"type", "function"}, {"function", call}};
  return calls;
}

}  // namespace promptherd
