// What the engine calls of the driver and of NVRTC. A "CUBIN" is the path of a library that the host's compiler made.
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "tests/stand_ins/cuda/settings.hpp"
#include "tests/stand_ins/cuda/threads.hpp"

namespace stand_in {
namespace {

namespace fs = std::filesystem;

struct Program {
  std::map<std::string, std::string> files;
  std::string result;  // The library's path, or the compiler's complaint.
};

struct Function {
  std::string name;
  void (*run)(const void*);
};

std::string text_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

// Each kernel gets a twin that takes its one argument by address.
std::string with_entries(const std::string& source) {
  std::string text = source + "template <class T> void call(void (*f)(T), const void* task) { f(*(const T*)task); }\n";
  for (std::size_t at = 0; (at = source.find("(const ", source.find("__global__", at))) != std::string::npos;) {
    const std::size_t first = source.find_last_of(' ', at) + 1;
    text += fmt::format("extern \"C\" void enter_{0}(const void* task) {{ call({0}, task); }}\n",
                        source.substr(first, at - first));
  }
  return text;
}

// Libraries are kept by their sources, for all the processes of a test run.
bool compile(Program& program, const std::string& options) {
  for (const char* own : {"instructions.cuh", "threads.hpp"})
    program.files[own] = text_of(fs::path(STAND_IN_SOURCES) / own);
  const std::size_t digest = std::hash<std::string>()(fmt::format("{}{}", options, program.files));
  const fs::path library = fmt::format("{}/{:x}.so", STAND_IN_CACHE, digest);
  program.result = library;
  if (fs::exists(library)) return true;
  const fs::path folder = fmt::format("{}.{}", library.string(), getpid());
  fs::create_directories(folder);
  for (const auto& [name, text] : program.files) std::ofstream(folder / name) << text;
  const std::string command = fmt::format(
      "cd '{}' && '{}' -std=c++20 -O2 -shared -fPIC -fno-gnu-unique -fno-strict-aliasing -fsanitize=alignment "
      "-fsanitize-undefined-trap-on-error {} kernel.cpp -o kernel.so 2>log",
      folder.string(), STAND_IN_COMPILER, options);
  // NOLINTBEGIN(concurrency-mt-unsafe, bugprone-command-processor): one thread compiles, and the words are ours.
  unsetenv("LD_PRELOAD");
  const bool is_made = std::system(command.c_str()) == 0;
  // NOLINTEND(concurrency-mt-unsafe, bugprone-command-processor)
  if (is_made) fs::rename(folder / "kernel.so", library);
  if (!is_made) program.result = text_of(folder / "log");
  fs::remove_all(folder);
  return is_made;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvrtcCreateProgram(Program** program, const char* source, const char*, int count, const char* const* headers,
                       const char* const* names) {
  *program = new Program{{{"kernel.cpp", with_entries(source)}}};
  for (int i = 0; i < count; ++i) (*program)->files[names[i]] = headers[i];
  return 0;
}

int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  std::string definitions;
  for (int i = 0; i < count; ++i) {
    if (std::string_view(options[i]).starts_with("-D")) definitions += fmt::format(" {}", options[i]);
  }
  if (settings().capability < 80 && program->files["kernel.cpp"].find("multiply_add") != std::string::npos) {
    program->result = "mma needs sm_80";
    return 1;
  }
  return compile(*program, definitions) ? 0 : 1;
}

int nvrtcGetCUBINSize(Program* program, std::size_t* size) {
  *size = program->result.size() + 1;
  return 0;
}

int nvrtcGetCUBIN(Program* program, char* bytes) {
  std::memcpy(bytes, program->result.c_str(), program->result.size() + 1);
  return 0;
}

int nvrtcGetProgramLogSize(Program* program, std::size_t* size) { return nvrtcGetCUBINSize(program, size); }
int nvrtcGetProgramLog(Program* program, char* log) { return nvrtcGetCUBIN(program, log); }

int nvrtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int cuGetErrorString(int, const char** text) {
  *text = "the stand-in refused";
  return 0;
}

int cuCtxGetDevice(int* device) { return *device = 0; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
  *value = attribute == 75 ? settings().capability / 10 : settings().capability % 10;
  return attribute == 75 || attribute == 76 ? 0 : 1;
}

int cuModuleLoadData(void** module, const char* path) {
  *module = dlopen(path, RTLD_NOW);
  return *module != nullptr ? 0 : 1;
}

int cuModuleGetFunction(Function** function, void* module, const char* name) {
  void* entry = dlsym(module, fmt::format("enter_{}", name).c_str());
  if (entry == nullptr) return 1;
  *function = new Function{name, reinterpret_cast<void (*)(const void*)>(entry)};
  return 0;
}

int cuLaunchKernel(const Function* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                   unsigned, void*, const void* const* arguments, void**) {
  note("kernel", function->name);
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 1024) return 1;
  return function->name == settings().broken || run_grid(function->run, arguments[0], blocks, threads) ? 0 : 1;
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace stand_in
