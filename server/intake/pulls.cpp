#include "server/intake/pulls.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/model_check.hpp"

namespace promptherd {
namespace {

// Empty if the name is for the Hub.
std::optional<fs::path> folder_named(const std::string& name, const fs::path& cwd) {
  const auto home = variable("HOME");
  const fs::path path = name.starts_with("~/") && home ? fs::path(*home) / name.substr(2) : cwd / name;
  std::error_code error;
  if (fs::is_directory(path, error)) return fs::canonical(path);
  if (fs::exists(path, error)) {
    refuse("{} is a file, and a model is a folder. Name the folder that holds its config.json.", path.string());
  }
  if (is_hub_name(name)) return std::nullopt;
  refuse("there is no model folder {}, and '{}' is no Hub name such as org/model. Check the spelling.",
         path.lexically_normal().string(), shorten(name, 200));
}

}  // namespace

Pulls::~Pulls() {
  closing_ = true;
  for (Pull& pull : pulls_) pull.thread.join();
}

PendingModel Pulls::start(const std::string& name, const fs::path& cwd, std::function<void(EngineKind)> vet) {
  std::promise<Model> promise;
  auto pending = std::make_shared<std::future<Model>>(promise.get_future());
  const std::scoped_lock lock(mutex_);
  pulls_.remove_if([](const Pull& pull) { return pull.finished; });
  Pull& pull = pulls_.emplace_back(Pull{name, pending});
  pull.thread = std::jthread([this, &pull, cwd, vet = std::move(vet), promise = std::move(promise)]() mutable {
    try {
      promise.set_value(fetch(pull, cwd, vet));
    } catch (...) {
      promise.set_exception(std::current_exception());
    }
    finished_.ring();
    const std::scoped_lock ending(mutex_);
    pull.finished = true;
  });
  return pending;
}

std::map<std::string, PullProgress> Pulls::progress() const {
  std::map<std::string, PullProgress> all;
  const std::scoped_lock lock(mutex_);
  for (const Pull& pull : pulls_) {
    if (pull.progress && !pull.finished) all[pull.name] = *pull.progress;
  }
  return all;
}

Model Pulls::fetch(Pull& pull, const fs::path& cwd, const std::function<void(EngineKind)>& vet) {
  if (const auto folder = folder_named(pull.name, cwd)) {
    const EngineKind kind = check_model(*folder, pull.name, CheckDepth::tensors);
    vet(kind);
    return {"", *folder, kind};
  }
  const PullHooks hooks{
      .on_progress =
          [&](const PullProgress& progress) {
            const std::scoped_lock lock(mutex_);
            pull.progress = progress;
          },
      .before_weights = [&](const fs::path& folder) { vet(check_model(folder, pull.name, CheckDepth::configuration)); },
      .cancelled = [&] { return closing_ || pull.wanted.expired(); }};
  const Snapshot snapshot = pull_model(pull.name, HubSettings::from(current_environment()), hooks);
  return {snapshot.revision, snapshot.folder, check_model(snapshot.folder, pull.name, CheckDepth::tensors)};
}

}  // namespace promptherd
