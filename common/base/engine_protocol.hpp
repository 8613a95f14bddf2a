#pragma once

namespace promptherd {

// Of the JSON lines between a worker and an engine. docs/own-engine.md describes them.
inline constexpr int engine_protocol_version = 1;

}  // namespace promptherd
