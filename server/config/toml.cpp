#include "server/config/toml.hpp"

#include <sstream>

#include "common/base/error.hpp"
#include "common/system/toml_library.hpp"

namespace promptherd {

Json parse_toml(std::string_view text) {
  try {
    std::ostringstream json;
    json << toml::json_formatter(toml::parse(text));
    return parse_json(json.str(), "the file");
  } catch (const toml::parse_error& error) {
    refuse("line {} is not valid TOML: {}. Text needs quotes, as in queue = \"gpu\".", error.source().begin.line,
           error.description());
  }
}

}  // namespace promptherd
