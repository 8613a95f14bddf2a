#include "worker/engine/vision/picture_loader.hpp"

#include <algorithm>
#include <chrono>
#include <set>

#include "common/base/error.hpp"
#include "worker/engine/runtime/protocol.hpp"

namespace promptherd {
namespace {

// Only bad input would fail the same way on another try.
Json failure_of(const Json& id, const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return {{"id", id}, {"error", summary_of(error)}, {"retry", ours == nullptr || ours->kind() != ErrorKind::bad_input}};
}

}  // namespace

PictureLoader::PictureLoader(std::unique_ptr<Engine> engine, std::shared_ptr<const VisionModel> model,
                             PictureLoaderOptions options)
    : engine_(std::move(engine)), model_(std::move(model)), options_(options) {}

PictureLoader::~PictureLoader() {
  {
    const std::scoped_lock lock(mutex_);
    stops_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void PictureLoader::add(const Request& request) {
  if (request.attachments.empty()) {
    engine_->add(request);
    return;
  }
  if (std::ssize(threads_) < options_.threads) threads_.emplace_back([this] { decode_jobs(); });
  const std::scoped_lock lock(mutex_);
  Job& job = jobs_.emplace_back();
  job.id = request.id;
  job.decoded.request = request;
  changed_.notify_all();
}

bool PictureLoader::busy() const {
  const std::scoped_lock lock(mutex_);
  return !jobs_.empty() || engine_->busy();
}

void PictureLoader::decode_jobs() {
  std::unique_lock lock(mutex_);
  while (!stops_) {
    const auto job = std::ranges::find(jobs_, false, &Job::is_started);
    if (job == jobs_.end() || bytes_ahead_ >= options_.bytes) {
      changed_.wait(lock);
      continue;
    }
    job->is_started = true;
    lock.unlock();
    try {
      job->decoded = decode_pictures(std::move(job->decoded.request), *model_);
    } catch (const std::exception& error) {
      job->failure = failure_of(job->id, error);
    }
    lock.lock();
    job->is_done = true;
    bytes_ahead_ += job->decoded.bytes;
    changed_.notify_all();
  }
}

// The wait is short, so that new requests are read and progress is reported meanwhile.
std::optional<PictureLoader::Job> PictureLoader::take_decoded(bool waits) {
  std::unique_lock lock(mutex_);
  const auto is_ready = [&] { return !jobs_.empty() && jobs_.front().is_done; };
  if (waits && !jobs_.empty()) changed_.wait_for(lock, std::chrono::milliseconds(50), is_ready);
  if (!is_ready()) return std::nullopt;
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  return job;
}

// Makes room to decode others in place of the prompts that no longer wait.
void PictureLoader::release_begun() {
  if (handed_over_.empty()) return;
  const std::vector<Json> ids = engine_->progress().waiting;
  const std::set<Json> waiting(ids.begin(), ids.end());
  std::size_t released = 0;
  for (auto job = handed_over_.begin(); job != handed_over_.end();) {
    if (waiting.contains(job->id)) {
      ++job;
      continue;
    }
    released += begun_.emplace_back(std::move(*job)).decoded.bytes;
    job = handed_over_.erase(job);
  }
  if (released == 0) return;
  for (begun_bytes_ += released; begun_bytes_ > options_.bytes && begun_.size() > 1; begun_.pop_front())
    begun_bytes_ -= begun_.front().decoded.bytes;
  const std::scoped_lock lock(mutex_);
  bytes_ahead_ -= released;
  changed_.notify_all();
}

std::vector<Json> PictureLoader::step() {
  std::vector<Json> replies;
  while (std::optional<Job> job = take_decoded(replies.empty() && !engine_->busy())) {
    if (!job->failure.is_null()) {
      replies.push_back(std::move(job->failure));
      continue;
    }
    try {
      engine_->add(job->decoded.request);
    } catch (const Error& error) {
      replies.push_back(failure_of(job->id, error));
    }
    job->decoded.request = {};
    handed_over_.push_back(std::move(*job));
  }
  if (engine_->busy()) std::ranges::move(engine_->step(), std::back_inserter(replies));
  release_begun();
  return replies;
}

EngineProgress PictureLoader::progress() const {
  EngineProgress progress = engine_->progress();
  const std::scoped_lock lock(mutex_);
  for (const Job& job : jobs_) progress.waiting.push_back(job.id);
  return progress;
}

}  // namespace promptherd
