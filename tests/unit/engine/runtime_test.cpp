#include <map>

#include <fmt/format.h>

#include "tests/unit/support.hpp"
#include "worker/engine/runtime/memory.hpp"
#include "worker/engine/runtime/safetensors.hpp"

namespace promptherd {
namespace {

void put(const fs::path& path, std::string_view text) {
  make_folders(path.parent_path());
  write_file(path, text);
}

TEST(FreeMemory, is_bounded_by_the_control_group_of_the_job) {
  const TemporaryFolder root;
  put(root / "proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 100 kB\n");
  EXPECT_EQ(free_host_memory(root.path()), 102'400);

  put(root / "proc/self/cgroup", "0::/job/step\n");
  put(root / "sys/fs/cgroup/job/step/memory.max", "max\n");
  put(root / "sys/fs/cgroup/job/memory.max", "5000\n");
  put(root / "sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3000\n");
  EXPECT_EQ(free_host_memory(root.path()), 4000);

  put(root / "proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n");
  put(root / "sys/fs/cgroup/memory/job/memory.limit_in_bytes", "700\n");
  put(root / "sys/fs/cgroup/memory/job/memory.stat", "total_rss 200\n");
  EXPECT_EQ(free_host_memory(root.path()), 500);
}

std::string safetensors(const std::string& header, const std::string& data) {
  std::string length(8, '\0');
  length[0] = static_cast<char>(header.size());
  return length + header + data;
}

std::string one_tensor(std::string_view shape, std::string_view offsets) {
  return fmt::format(R"({{"w": {{"dtype": "F16", "shape": {}, "data_offsets": {}}}}})", shape, offsets);
}

TEST(Safetensors, a_tensor_outlives_its_file) {
  StoredTensor tensor;
  {
    const TemporaryFolder folder;
    write_file(folder / "model.safetensors", safetensors(one_tensor("[1, 2]", "[0, 4]"), "abcd"));
    tensor = map_safetensors(folder.path(), "model").at("w");
  }
  EXPECT_THAT(tensor.shape, ElementsAre(1, 2));
  EXPECT_EQ(std::string_view(reinterpret_cast<const char*>(tensor.data.get()), 4), "abcd");
}

TEST(Safetensors, a_header_that_does_not_describe_the_file_is_refused) {
  const std::map<std::string, std::string> files = {
      {"is empty or cut short", ""},
      {"whole safetensors header", "<html>Access denied</html>"},
      {"Git LFS pointer", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"},
      {"is not valid JSON", safetensors("{", "")},
      {"cut short at", safetensors(one_tensor("[2]", "[0, 4]"), "ab")},
      {"do not fit its shape", safetensors(one_tensor("[4294967296, 4294967296]", "[0, 0]"), "")},
      {"must be a whole number", safetensors(one_tensor("[2]", "[-4, 0]"), "")},
      {"leave a gap", safetensors(one_tensor("[1]", "[2, 4]"), "abcd")},
      {"goes on after", safetensors(one_tensor("[1]", "[0, 2]"), "abcd")}};
  const TemporaryFolder folder;
  for (const auto& [message, bytes] : files) {
    write_file(folder / "model.safetensors", bytes);
    EXPECT_THAT(error_of([&] { map_safetensors(folder.path(), "model"); }), HasSubstr(message));
  }
}

TEST(Safetensors, an_index_cannot_name_a_file_elsewhere) {
  const TemporaryFolder folder;
  write_file(folder / "model.safetensors.index.json", R"({"weight_map": {"w": "../other.safetensors"}})");
  EXPECT_THAT(error_of([&] { map_safetensors(folder.path(), "model"); }),
              HasSubstr("not a safetensors file beside it"));
}

}  // namespace
}  // namespace promptherd
