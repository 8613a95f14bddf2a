// The C interface of `minijinja`, set up as transformers sets up Jinja. Several threads may share a template.
#pragma once

#include <cstdint>

#include "worker/engine/crate/call.hpp"

namespace promptherd::crate {

struct Template;

extern "C" {

// Computes the filter tojson, and the functions raise_exception and strftime_now. `call` is JSON: the "name", the
// "arguments", those that are "named", and the value of the variable "the date". It puts a text or an error in the
// sink.
using HostFunction = bool (*)(Slice<char> call, Sink sink) noexcept;

// An error that the template is to blame for is JSON: its "line", "kind" and "detail".
Template* template_new(Slice<char> source, HostFunction host, Sink sink);
void template_free(Template* parsed);

// `variables` is a JSON object. A unit of `fuel` pays for one instruction, or for 64 bytes of data.
bool template_render(const Template* parsed, Slice<char> variables, std::uint64_t fuel, Sink sink);
}

}  // namespace promptherd::crate
