#include "server/intake/chat_messages.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/params.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

void translate_share_gpt(Json& message) {
  if (!message.is_object() || message.contains("role") || !message.contains("from") || !message.contains("value"))
    return;
  static const std::map<std::string, std::string> roles = {
      {"human", "user"},          {"user", "user"},     {"gpt", "assistant"},   {"chatgpt", "assistant"},
      {"assistant", "assistant"}, {"bot", "assistant"}, {"model", "assistant"}, {"bing", "assistant"},
      {"bard", "assistant"},      {"system", "system"}};
  const auto role = roles.find(lower_case(text_or_empty(message, "from")));
  if (role == roles.end())
    refuse("a message is 'from' {}, and ShareGPT has human, gpt and system. Give it a 'role' and a 'content'.",
           describe_json(message.at("from")));
  message = {{"role", role->second}, {"content", message.at("value")}};
}

// Each library has its own key for it. Null if the part only marks a picture's place.
Json picture_in(const Json& part) {
  for (const char* key : {"image_url", "image", "url", "path"}) {
    const Json* value = find_member(part, key);
    if (value != nullptr) return value->contains("url") ? value->at("url") : *value;
  }
  return {};
}

struct Pictures {
  // Returns its place among the attachments.
  std::size_t add(const Json& part) {
    if (const Json* known = find_member(part, "attachment");
        known != nullptr && known->is_number_unsigned() && *known < given)
      return *known;
    if (Json picture = picture_in(part); !picture.is_null()) {
      attached.push_back(std::move(picture));
      return attached.size() - 1;
    }
    if (marked == given)
      refuse("a message marks the place of a picture, and none is left for it. Name their column with <<@attach>>.");
    return marked++;
  }

  Json& attached;
  std::size_t given = attached.size();
  std::size_t marked = 0;
};

// Returns the texts, joined. Parts stay only where there is a picture among them.
std::string settle_parts(Json& content, Pictures& pictures) {
  std::vector<std::string> texts;
  for (Json& part : content) {
    if (is_listed(text_or_empty(part, "type"), std::array{"image", "image_url", "input_image"})) {
      part = {{"type", "image"}, {"attachment", pictures.add(part)}};
      continue;
    }
    const Json* text = find_member(part, "text");
    if (text == nullptr || !text->is_string())
      refuse("a message can hold only text and pictures, not {}. Leave that part out.", describe_json(part));
    part = {{"type", "text"}, {"text", texts.emplace_back(*text)}};
  }
  std::string joined = join(texts, "\n");
  if (texts.size() == content.size()) content = joined;
  return joined;
}

}  // namespace

std::string settle_messages(Json& messages, Json& attached) {
  if (!messages.is_array()) check_messages(messages);
  Pictures pictures{attached};
  Json as_text = Json::array();
  for (Json& message : messages) {
    translate_share_gpt(message);
    const Json* content = find_member(message, "content");
    const Json text =
        content != nullptr && content->is_array() ? Json(settle_parts(message["content"], pictures)) : Json();
    as_text.push_back(text.is_null() ? message : Json{{"role", message.value("role", Json())}, {"content", text}});
  }
  check_messages(as_text);
  for (auto message = as_text.rbegin(); message != as_text.rend(); ++message) {
    if (message->at("role") == "user") return text_or_empty(*message, "content");
  }
  refuse("none of the 'messages' has the role 'user'. Add one.");
}

Json drop_last_answer(Json& messages) {
  if (!messages.is_array() || messages.empty()) return {};
  translate_share_gpt(messages.back());
  if (text_or_empty(messages.back(), "role") != "assistant") return {};
  Json answer = messages.back().value("content", Json());
  messages.erase(messages.size() - 1);
  return answer;
}

std::vector<std::string> read_turns(const Json& value, const std::string& column) {
  // A table's cell holds the list as JSON.
  const bool is_cell = value.is_string() && trim(value.get_ref<const std::string&>()).starts_with('[');
  const Json list = is_cell ? try_parse_json(value.get_ref<const std::string&>()) : value;
  std::vector<std::string> turns;
  for (const Json& turn : list.is_array() ? list : Json::array()) {
    const Json* text = text_or_empty(turn, "role") == "user" ? find_member(turn, "content") : &turn;
    if (text != nullptr && text->is_string() && !trim(text->get_ref<const std::string&>()).empty())
      turns.push_back(*text);
  }
  if (turns.empty() || turns.size() != list.size())
    refuse(R"('{}' must be a list of the user's messages, such as ["Plan a walk.", "Now shorter."], not {}.)",
           shorten(column, 60), describe_json(value));
  if (turns.size() > 1000) refuse("'{}' has more than 1,000 turns. Shorten it.", shorten(column, 60));
  return turns;
}

}  // namespace promptherd
