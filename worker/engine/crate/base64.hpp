// The engine does not link OpenSSL, whose encoder the other programs use.
#pragma once

#include <cstddef>

#include "worker/engine/crate/call.hpp"

namespace promptherd::crate {

extern "C" void base64_encode(Slice<std::byte> bytes, Sink sink);

}  // namespace promptherd::crate
