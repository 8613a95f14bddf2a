#include "server/intake/chat_messages.hpp"

#include "common/base/error.hpp"
#include "common/base/params.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

std::string join_texts(const Json& parts) {
  std::vector<std::string> texts;
  for (const Json& part : parts) {
    const Json* text = find_member(part, "text");
    if (text == nullptr || !text->is_string())
      refuse("a message can hold only text, not {}. Leave that part out.", describe_json(part));
    texts.push_back(*text);
  }
  return join(texts, "\n");
}

}  // namespace

std::string settle_messages(Json& messages) {
  if (messages.is_array()) {
    for (Json& message : messages) {
      const Json* content = find_member(message, "content");
      if (content != nullptr && content->is_array()) message["content"] = join_texts(*content);
    }
  }
  check_messages(messages);
  for (auto message = messages.rbegin(); message != messages.rend(); ++message) {
    if (message->at("role") == "user") return message->at("content");
  }
  refuse("none of the 'messages' has the role 'user'. Add one.");
}

}  // namespace promptherd
