#include "worker/engine/text/prompt_picture.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd {

std::string ShownPictures::replace_marks(std::string_view text) const {
  std::string replaced;
  std::size_t count = 0;
  for (std::size_t place = 0; (place = text.find(mark)) != std::string_view::npos; ++count) {
    replaced += text.substr(0, place);
    if (count < texts.size()) replaced += texts[count];
    text.remove_prefix(place + mark.size());
  }
  if (count != texts.size()) {
    refuse(
        "the model's chat template writes {} {} for {}, so the model would not see them as they were given. Put "
        "pictures only into a user's messages, and use the template that belongs to the model.",
        mark, count_of(static_cast<std::int64_t>(count), "time"), count_of(std::ssize(texts), "picture"));
  }
  return replaced.append(text);
}

std::vector<PromptPicture> ShownPictures::find_in(std::span<const std::int64_t> tokens) const {
  std::vector<PromptPicture> placed = tiles;
  auto rest = tokens.begin();
  for (PromptPicture& tile : placed) {
    const auto run = std::ranges::search_n(rest, tokens.end(), tile.count, placeholder);
    if (run.empty())
      refuse("the tokenizer does not keep a picture's tokens. Check that it and the model belong together.");
    tile.first = run.begin() - tokens.begin();
    rest = run.end();
  }
  return placed;
}

void refuse_unseen_pictures(const Request& request) {
  if (request.pictures) return;
  if (!request.attachments.empty())
    refuse("this model sees no pictures on the built-in engine. Leave the attachments out, or choose another model.");
  for (const Json& message : request.messages) {
    const Json* parts = find_member(message, "content");
    if (parts == nullptr || !parts->is_array()) continue;
    if (std::ranges::any_of(*parts, [](const Json& part) { return text_or_empty(part, "type") == "image"; }))
      refuse("a picture of the request's 'messages' is not among its 'attachments'. Name it in both.");
  }
}

}  // namespace promptherd
