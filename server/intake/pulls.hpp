// From what a user calls a model to a folder that the engine can load.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "common/base/params.hpp"
#include "common/system/bell.hpp"
#include "server/intake/model_check.hpp"
#include "server/models/hub.hpp"

namespace promptherd {

struct ModelOrder {
  std::string name;  // A folder, or else a Hub name.
  fs::path cwd;      // What relative paths are read against.
  Json params{};     // The campaign's, or null if the model is only pulled.
};

struct Model {
  std::string revision;  // Empty for a folder.
  fs::path folder;
  ModelFacts facts;
  Json params;  // The order's, with `lora` and `vae` fetched and made absolute paths.
};

// A model that is being fetched and checked. Once nobody holds this, the download stops.
using PendingModel = std::shared_ptr<std::future<Model>>;

// Any thread may call.
class Pulls {
 public:
  // `finished` rings when a PendingModel gets its value or its Error.
  explicit Pulls(Bell& finished) : finished_(finished) {}
  ~Pulls();

  // Runs on another thread as soon as the model's configuration is known, before its weights are fetched, and may throw
  // to refuse it.
  using Vet = std::function<void(const ModelFacts&)>;

  PendingModel start(ModelOrder order, Vet vet);

  // Of the downloads under way, by model.
  std::map<std::string, PullProgress> progress() const;

 private:
  struct Pull {
    ModelOrder order;
    std::weak_ptr<void> wanted;
    std::optional<PullProgress> progress{};
    bool finished = false;
    std::jthread thread{};
  };

  Model fetch(Pull& pull, const Vet& vet);

  Bell& finished_;
  mutable std::mutex mutex_;
  std::atomic<bool> closing_ = false;
  std::list<Pull> pulls_;
};

}  // namespace promptherd
