#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace promptherd {

struct StoredTensor {
  std::string dtype;  // As the format spells it: "F32", "BF16".
  std::vector<std::int64_t> shape;
  std::shared_ptr<std::byte> data;  // Keeps the file mapped. It need not be aligned.
};

using StoredTensors = std::map<std::string, StoredTensor>;

// Maps STEM.safetensors, or else the shards that STEM.safetensors.index.json lists. Reads the headers alone, and
// refuses a file that is cut short or whose header does not describe its bytes.
StoredTensors map_safetensors(const std::filesystem::path& folder, const std::string& stem);

}  // namespace promptherd
