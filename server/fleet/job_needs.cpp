#include "server/fleet/job_needs.hpp"

#include <algorithm>
#include <map>

namespace promptherd {
namespace {

std::int64_t whole_mib(std::int64_t bytes) { return (bytes + (1 << 20) - 1) >> 20; }

// Of a file, or of all below a folder. A link to a file counts as that file.
std::map<fs::path, std::int64_t> bytes_by_ending(const fs::path& path) {
  std::map<fs::path, std::int64_t> bytes;
  const auto add = [&](const fs::path& file) {
    std::error_code none;
    const std::uintmax_t size = fs::file_size(file, none);
    if (!none) bytes[file.extension()] += static_cast<std::int64_t>(size);
  };
  add(path);
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, error), end;
       !error && entry != end; entry.increment(error))
    add(entry->path());
  return bytes;
}

// On the CPU, weights of 16 bits are widened to 32, and computing takes room beside them. On their way to a GPU they
// pass through the host's memory, large ones in parts, beside CUDA's libraries.
std::int64_t memory_of_engine_mib(const Pool& pool, std::int64_t weight_mib) {
  if (pool.gpus == 0 || pool.device == "cpu") return 1024 + weight_mib * 5 / 2;
  const std::int64_t gpus = pool.gpus_per_engine;
  return gpus * 4096 + std::min(weight_mib, gpus * 32768);
}

}  // namespace

std::int64_t weight_bytes_in(const fs::path& model) {
  const auto bytes = bytes_by_ending(model);
  for (const char* ending : {".safetensors", ".gguf", ".bin", ".pt", ".pth", ".ckpt", ".onnx"}) {
    if (bytes.contains(ending)) return bytes.at(ending);
  }
  return 0;
}

JobNeeds needs_for(const Pool& pool, std::int64_t weight_bytes, std::int64_t transferred_bytes) {
  const std::int64_t workers = pool.workers_per_job();
  // A worker keeps up to 1 GiB of results while the server is away. The job's own 256 MiB are for its log.
  const std::int64_t scratch_mib = pool.scratch.empty() ? workers * 1024 : 0;
  return {.memory_mib = workers * memory_of_engine_mib(pool, whole_mib(weight_bytes)),
          .disk_mib = whole_mib(transferred_bytes) + scratch_mib + 256};
}

JobNeeds measure_needs(const JobRequest& request, std::span<const wire::EngineSpec> engines) {
  std::int64_t most_weights = 0;
  for (const wire::EngineSpec& engine : request.pool.memory_mib == 0 ? engines : engines.first(0)) {
    std::int64_t weights = 0;
    for (const std::string& path : engine.paths) weights += weight_bytes_in(path);
    most_weights = std::max(most_weights, weights);
  }
  std::int64_t transferred = 0;
  for (const auto& [ending, bytes] : bytes_by_ending(request.folder.transfer_folder())) transferred += bytes;
  return needs_for(request.pool, most_weights, transferred);
}

}  // namespace promptherd
