// The calls of tools that a model writes into its answer, in the style that its chat template teaches.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "worker/engine/runtime/settings.hpp"

namespace promptherd {

struct CallStyle;

class ToolCalls {
 public:
  // Reads `tools` and `tool_choice`. Refuses them if they are malformed, or if the template is of no listed style.
  ToolCalls(std::string_view chat_template, const Settings& params);

  // What this style writes around calls, its usual opening first. None if no calls are expected.
  std::vector<std::string_view> markers() const;

  // The JSON schema of the call that `tool_choice` demands, or null.
  const Json& demanded() const { return demanded_; }

  // Takes the calls out of `text`, and returns them in OpenAI's shape. One that is cut or malformed stays in the text.
  // Their ids depend on `salt` and the text.
  Json take(std::string& text, std::uint64_t salt) const;

 private:
  Json take_one(std::string_view& rest) const;
  Json take_unmarked(std::string& text) const;
  Json take_marked(std::string& text) const;

  const CallStyle* style_ = nullptr;
  std::vector<std::string> names_;
  bool reads_unmarked_ = false;
  Json demanded_;
};

}  // namespace promptherd
