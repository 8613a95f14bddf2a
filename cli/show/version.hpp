#pragma once

namespace promptherd::cli {

// The release on the first line, and then what decides whether programs and homes go together.
void show_version(bool as_json);

}  // namespace promptherd::cli
