// The text in which an image file says how it was made.
#pragma once

#include <string>

#include "worker/engine/image/drawing.hpp"

namespace promptherd {

// AUTOMATIC1111's `parameters`: the prompt, the negative prompt, and a line of "Name: value" pairs. `provenance`
// is an object of further pairs, which hold for the whole campaign. For JPEG, long prompts are cut to fit.
std::string caption_of(const Drawing& drawing, const Json& provenance);

}  // namespace promptherd
