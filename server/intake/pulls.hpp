// From what a user calls a model to a folder that the engine can load.
#pragma once

#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>

#include "common/base/params.hpp"
#include "common/system/bell.hpp"
#include "server/models/hub.hpp"

namespace promptherd {

struct Model {
  std::string revision;  // Empty for a folder.
  fs::path folder;
  EngineKind kind = EngineKind::text;
};

// A model that is being fetched and checked. Once nobody holds this, the download stops.
using PendingModel = std::shared_ptr<std::future<Model>>;

// Any thread may call.
class Pulls {
 public:
  // `finished` rings when a PendingModel gets its value or its Error.
  explicit Pulls(Bell& finished) : finished_(finished) {}
  ~Pulls();

  // `name` is a folder, read against `cwd`, or else a Hub name. `vet` runs on another thread as soon as the kind of
  // model is known, before its weights are fetched, and may throw to refuse it.
  PendingModel start(const std::string& name, const fs::path& cwd, std::function<void(EngineKind)> vet);

  // Of the downloads under way, by model.
  std::map<std::string, PullProgress> progress() const;

 private:
  struct Pull {
    std::string name;
    std::weak_ptr<void> wanted;
    std::optional<PullProgress> progress{};
    bool finished = false;
    std::jthread thread{};
  };

  Model fetch(Pull& pull, const fs::path& cwd, const std::function<void(EngineKind)>& vet);

  Bell& finished_;
  mutable std::mutex mutex_;
  std::atomic<bool> closing_ = false;
  std::list<Pull> pulls_;
};

}  // namespace promptherd
