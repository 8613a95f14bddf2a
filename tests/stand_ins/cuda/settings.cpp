#include "tests/stand_ins/cuda/settings.hpp"

#include <cstdlib>
#include <fstream>

#include <nlohmann/json.hpp>

namespace stand_in {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Settings, capability, broken, memory, shortage, trace)

const Settings& settings() {
  static const char* const text = std::getenv("STAND_IN_CUDA");  // NOLINT(concurrency-mt-unsafe): while loading.
  static const auto given = nlohmann::json::parse(text != nullptr ? text : "{}").get<Settings>();
  return given;
}

void note(std::string_view kind, std::string_view what) {
  static std::ofstream file(settings().trace);
  if (file) file << kind << ' ' << what << '\n';
}

}  // namespace stand_in
