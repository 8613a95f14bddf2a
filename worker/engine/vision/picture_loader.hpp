#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/vision/pixels.hpp"

namespace promptherd {

struct PictureLoaderOptions {
  int threads = 1;
  // Of pixels, for the prompts that the engine has not begun, and again for those that it began last. Each thread may
  // go beyond that by one prompt.
  std::size_t bytes = std::size_t{128} << 20U;
};

// Stands before a text engine, and decodes the pictures of requests on threads of its own while that engine computes.
// It works only a little ahead, so the memory does not grow with the number of requests.
class PictureLoader : public Engine {
 public:
  PictureLoader(std::unique_ptr<Engine> engine, std::shared_ptr<const VisionModel> model, PictureLoaderOptions options);
  ~PictureLoader() override;

  int capacity() const override { return engine_->capacity(); }
  std::string dtype() const override { return engine_->dtype(); }
  void add(const Request& request) override;
  bool busy() const override;
  std::vector<Json> step() override;
  EngineProgress progress() const override;

 private:
  struct Job {
    Json id;
    DecodedRequest decoded;
    Json failure{};  // The reply, if decoding failed.
    bool is_started = false;
    bool is_done = false;
  };

  void decode_jobs();
  std::optional<Job> take_decoded(bool waits);
  void release_begun();

  std::unique_ptr<Engine> engine_;
  std::shared_ptr<const VisionModel> model_;
  PictureLoaderOptions options_;
  std::list<Job> handed_over_;  // They wait in the engine.
  std::deque<Job> begun_;       // The engine may still be reading these. Oldest first.
  std::size_t begun_bytes_ = 0;

  mutable std::mutex mutex_;  // Guards the next three.
  std::list<Job> jobs_;       // Not yet handed over, in the order of their coming.
  std::size_t bytes_ahead_ = 0;
  bool stops_ = false;
  std::condition_variable changed_;
  std::vector<std::thread> threads_;
};

}  // namespace promptherd
