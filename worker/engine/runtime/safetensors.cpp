#include "worker/engine/runtime/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "worker/engine/runtime/settings.hpp"

namespace promptherd {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::int64_t length_bytes = 8;
constexpr std::int64_t max_header_bytes = 100'000'000;
constexpr std::int64_t max_offset = std::int64_t{1} << 52;

std::int64_t element_bytes(const std::string& dtype) {
  static const std::map<std::string, std::int64_t> sizes = {
      {"BOOL", 1}, {"U8", 1},  {"I8", 1},  {"F8_E4M3", 1}, {"F8_E5M2", 1}, {"U16", 2}, {"I16", 2}, {"F16", 2},
      {"BF16", 2}, {"U32", 4}, {"I32", 4}, {"F32", 4},     {"U64", 8},     {"I64", 8}, {"F64", 8}};
  const auto found = sizes.find(dtype);
  if (found == sizes.end()) refuse("it has the unknown type '{}'.", shorten(dtype, 20));
  return found->second;
}

std::vector<std::int64_t> read_integers(const Settings& entry, std::string_view key) {
  const Json* list = entry.find(key);
  if (list == nullptr || !list->is_array()) refuse("{} must be a list.", entry.describe(key));
  std::vector<std::int64_t> numbers;
  for (const Json& item : *list) numbers.push_back(expect_integer(item, entry.describe(key), 0, max_offset));
  return numbers;
}

std::shared_ptr<std::byte> map_file(const File& file, std::int64_t size) {
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address == MAP_FAILED) fail_on_file("map", file.path());
  return {static_cast<std::byte*>(address), [size](std::byte* start) { munmap(start, size); }};
}

// Returns its metadata.
Json read_header(const std::shared_ptr<std::byte>& bytes, std::int64_t size, StoredTensors& tensors) {
  std::int64_t header_bytes = 0;
  std::memcpy(&header_bytes, bytes.get(), length_bytes);
  if (header_bytes < 0 || header_bytes > std::min(max_header_bytes, size - length_bytes)) {
    refuse("it does not start with a whole safetensors header.");
  }
  const std::string_view text(reinterpret_cast<const char*>(bytes.get()) + length_bytes, header_bytes);
  const Json header = parse_json(text, "its header");
  const std::int64_t start = length_bytes + header_bytes;

  std::vector<std::vector<std::int64_t>> ranges;
  for (const auto& item : expect_object(header, "its header").items()) {
    if (item.key() == "__metadata__") continue;
    const Settings entry(item.value(), fmt::format("the tensor '{}'", item.key()));
    StoredTensor tensor{entry.text("dtype"), read_integers(entry, "shape")};
    const std::vector<std::int64_t> range = read_integers(entry, "data_offsets");
    auto expected = static_cast<double>(element_bytes(tensor.dtype));  // A double cannot wrap around.
    for (const std::int64_t extent : tensor.shape) expected *= static_cast<double>(extent);
    if (range.size() != 2 || static_cast<double>(range[1] - range[0]) != expected) {
      refuse("the offsets of the tensor '{}' do not fit its shape.", item.key());
    }
    if (start + range[1] > size) refuse("it is cut short at {} bytes, before the end of '{}'.", size, item.key());
    tensor.data = std::shared_ptr<std::byte>(bytes, bytes.get() + start + range[0]);
    if (!tensors.emplace(item.key(), std::move(tensor)).second) refuse("another shard has '{}' too.", item.key());
    ranges.push_back(range);
  }

  std::ranges::sort(ranges);
  std::int64_t end = 0;
  for (const auto& range : ranges) {
    if (range[0] != end) refuse("the offsets of its tensors overlap or leave a gap.");
    end = range[1];
  }
  if (start + end != size) refuse("it goes on after its last tensor.");
  return header.value("__metadata__", Json());
}

Json add_file(const fs::path& path, StoredTensors& tensors) {
  if (!fs::exists(path)) refuse("{} is missing. Download or copy the model again.", path.string());
  const File file(path, O_RDONLY);
  const std::int64_t size = file.size();
  if (size < length_bytes) refuse("{} is empty or cut short. Download or copy it again.", path.string());
  const auto bytes = map_file(file, size);
  if (std::string_view(reinterpret_cast<const char*>(bytes.get()), size).starts_with("version ")) {
    refuse("{} is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.", path.string());
  }
  try {
    return read_header(bytes, size, tensors);
  } catch (const Error& error) {
    refuse("{} is damaged: {} Download or copy it again.", path.string(), error.what());
  }
}

[[noreturn]] void refuse_missing(const fs::path& folder, const std::string& stem) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    const fs::path extension = entry.path().extension();
    if (extension == ".bin" || extension == ".pt" || extension == ".pth" || extension == ".ckpt") {
      refuse(
          "there is no {}.safetensors, and {} is a pickle, which could run code and is never loaded. Convert the "
          "model to safetensors with save_pretrained().",
          stem, entry.path().filename().string());
    }
  }
  refuse("there is no {}.safetensors in {}. Download or copy the whole model.", stem, folder.string());
}

StoredTensors map_shards(const fs::path& index) {
  const Settings weight_map = Settings::read(index).child("weight_map");
  std::set<fs::path> shards;
  for (const Json& shard : weight_map.json()) shards.emplace(expect_string(shard, "a shard's name"));
  StoredTensors tensors;
  for (const fs::path& shard : shards) {
    if (shard.has_parent_path() || shard.extension() != ".safetensors") {
      refuse("{} names '{}', which is not a safetensors file beside it.", index.string(), shard.string());
    }
    add_file(index.parent_path() / shard, tensors);
  }
  return tensors;
}

}  // namespace

SafetensorsFile map_safetensors_file(const fs::path& path) {
  SafetensorsFile file;
  file.metadata = add_file(path, file.tensors);
  return file;
}

StoredTensors map_safetensors(const fs::path& folder, const std::string& stem,
                              const std::vector<std::string>& variants) {
  for (const std::string& variant : variants) {
    const std::string mark = variant.empty() ? "" : "." + variant;
    if (const fs::path single = folder / fmt::format("{}{}.safetensors", stem, mark); fs::exists(single)) {
      return map_safetensors_file(single).tensors;
    }
    // diffusers has put the variant in both places.
    for (const std::string& index : {fmt::format("{}.safetensors.index{}.json", stem, mark),
                                     fmt::format("{}.safetensors{}.index.json", stem, mark)}) {
      if (fs::exists(folder / index)) return map_shards(folder / index);
    }
  }
  refuse_missing(folder, stem);
}

}  // namespace promptherd
