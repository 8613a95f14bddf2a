#include "worker/containers/host_program.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "common/system/process.hpp"
#include "common/system/programs.hpp"

namespace promptherd::worker {
namespace {

// The node's /usr/lib is seen below this, so that the image keeps its own.
constexpr const char* host_root = "/.promptherd-host";

struct Linkage {
  fs::path loader;  // Empty for a static program.
  std::vector<fs::path> folders;
};

Linkage linkage_of(const fs::path& program, Environment environment) {
  environment["LD_TRACE_LOADED_OBJECTS"] = "1";
  environment.erase("LD_PRELOAD");
  environment.erase("PROMPTHERD_CONFIG");
  const CommandResult trace = run_command({{program}, std::move(environment)}, 2min);
  Linkage linkage;
  for (const SharedLibrary& library : parse_ldd(trace.output)) {
    const fs::path file = library.file.lexically_normal();
    if (library.is_loader()) linkage.loader = fs::canonical(file);
    const fs::path folder = (belongs_to_image(file) ? fs::canonical(file) : file).parent_path();
    if (!is_listed(folder, linkage.folders)) linkage.folders.push_back(folder);
  }
  return linkage;
}

fs::path inside(const fs::path& path) { return belongs_to_image(path) ? host_root / path.relative_path() : path; }

void bring(const fs::path& path, MountPlan& plan) {
  if (belongs_to_image(path)) {
    plan.add({path, inside(path), true});
  } else {
    plan.show(path, true);
  }
}

// The whole folder comes along, since some libraries open others only when they need them.
void bring_libraries(const fs::path& folder, MountPlan& plan) {
  bring(folder, plan);
  if (belongs_to_image(folder)) return;
  std::vector<fs::path> libraries;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (contains(entry.path().filename().native(), ".so")) libraries.push_back(entry.path());
  }
  plan.follow_links(libraries);
}

}  // namespace

std::string bring_program(const fs::path& program, Environment environment, MountPlan& plan) {
  const Linkage linkage = linkage_of(program, std::move(environment));
  const fs::path file = fs::canonical(program);
  std::string search_path;
  for (const fs::path& folder : linkage.folders) {
    bring_libraries(folder, plan);
    search_path += (search_path.empty() ? "" : ":") + inside(folder).string();
  }
  bring(file, plan);
  if (linkage.loader.empty()) return shell_quote(inside(file).native());
  // A runtime may announce the GPU driver's libraries in the container's LD_LIBRARY_PATH.
  return fmt::format(R"({} --library-path {}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" {})",
                     shell_quote(inside(linkage.loader).native()), shell_quote(search_path),
                     shell_quote(inside(file).native()));
}

}  // namespace promptherd::worker
