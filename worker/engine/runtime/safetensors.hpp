#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd {

struct StoredTensor {
  std::string dtype;  // As the format spells it: "F32", "BF16".
  std::vector<std::int64_t> shape;
  std::shared_ptr<std::byte> data;  // Keeps the file mapped. It need not be aligned.
};

using StoredTensors = std::map<std::string, StoredTensor>;

struct SafetensorsFile {
  StoredTensors tensors;
  Json metadata;  // Null if it has none.
};

// Reads the header alone, and refuses a file that is cut short or whose header does not describe its bytes.
SafetensorsFile map_safetensors_file(const std::filesystem::path& path);

// Maps STEM.safetensors, or else the shards that STEM.safetensors.index.json lists. Of `variants`, such as "fp16"
// or "" for the plain files, the first that the folder has is taken.
StoredTensors map_safetensors(const std::filesystem::path& folder, const std::string& stem,
                              const std::vector<std::string>& variants = {""});

}  // namespace promptherd
