#include "worker/runners/http/http_runner.hpp"

#include <cmath>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "worker/runners/conversation.hpp"
#include "worker/runners/http/concurrency.hpp"
#include "worker/runners/http/dialect.hpp"
#include "worker/runners/http/response.hpp"
#include "worker/runners/http/server_process.hpp"

namespace promptherd::worker {
namespace {

constexpr int most_in_flight = 2048;

// After a crash, so few prompts are each tried alone. More are first tried in groups.
constexpr std::size_t few_suspects = 16;

// How long a server that has failed a request and answers no question may take to exit.
constexpr Duration dying_time = 15s;

struct Call {
  enum class Phase { queued, sent, streaming, failed };

  bool is_at_server() const { return phase == Phase::sent || phase == Phase::streaming; }
  std::pair<CampaignId, std::int64_t> name() const { return {attempt.lease->campaign, attempt.prompt.index}; }

  Attempt attempt;
  Duration started{};
  Phase phase = Phase::queued;
  Duration sent_at{};
  Duration progressed_at = started;
  Response response{false};
  std::string error{};  // Of one that has failed, while the server is in doubt.
};

class HttpRunner : public Runner {
  using enum Call::Phase;
  using Calls = std::map<CallId, Call>;

 public:
  HttpRunner(const wire::EngineSpec& spec, RunnerContext& context)
      : context_(context),
        engine_(spec.name),
        concurrency_(spec.concurrency, std::min(spec.concurrency > 0 ? spec.concurrency : most_in_flight,
                                                most_connections(std::max(context.ticket.gpus, 1)))),
        group_(static_cast<int>(std::ceil(std::sqrt(context.suspects.size())))),
        server_(std::make_unique<ServerProcess>(spec, context)) {}

  int capacity() const override { return capacity_; }
  wire::EngineFacts facts() const override { return server_ ? server_->facts() : wire::EngineFacts(); }
  std::map<LeaseId, int> prompts_by_lease() const override { return by_lease_; }

  Occupancy occupancy() const override {
    if (calls_.empty()) return {};
    const Call& oldest = calls_.begin()->second;
    return {static_cast<int>(calls_.size()), calls_.size() == 1 && oldest.attempt.prompt.alone, oldest.started};
  }

  void start(std::vector<Attempt> batch) override {
    const Call& call = calls_[++last_id_] = {.attempt = std::move(batch.at(0)), .started = context_.now()};
    ++by_lease_[call.attempt.lease->id];
    suspects_held_ += static_cast<int>(context_.suspects.count(call.name()));
    queue_.insert(last_id_);
  }

  void flush() override {
    const Duration now = context_.now();
    while (!queue_.empty() && !server_->doubted_since() && now >= resend_at_ && concurrency_.allows(at_server_, now) &&
           (suspects_held_ == 0 || at_server_ < group_)) {
      send(calls_.find(queue_.extract(queue_.begin()).value()), now);
    }
  }

  void abandon(LeaseId lease) override {
    for (auto call = calls_.begin(); call != calls_.end();)
      call = call->second.attempt.lease->id == lease ? remove(call) : std::next(call);
  }

  RunnerEvents poll(Duration timeout, int wake) override {
    try {
      if (!finished_.empty()) timeout = {};
      read(queue_.empty() ? timeout : std::min<Duration>(timeout, 20ms), wake);
    } catch (const Error& error) {
      return stop("cannot be used", error.what());
    }
    const Duration now = context_.now();
    const auto doubted_since = server_->doubted_since();
    if (const auto& exited = server_->process().engine_exit()) {
      if (!context_.job_is_ending(exited)) return stop(exited->cause, server_->complaints());
    } else if (doubted_since && now - *doubted_since >= dying_time) {
      return stop("failed, and answers no more");
    } else if (const auto limit = enforce_timeouts(now)) {
      return time_out(*limit);
    }
    if (server_->is_ready()) capacity_ = concurrency_.limit(streaming_, now);
    return {std::exchange(finished_, {})};
  }

  RunnerEvents time_out(const std::string& limit) override {
    if (server_->is_ready()) return stop("did not answer " + limit);
    return stop(
        (server_->process().awaits_container() ? "did not get that far " : "did not answer GET /v1/models ") + limit,
        server_->complaints());
  }

  std::vector<FinishedAttempt> collect() override {
    if (server_->is_ready()) read(Duration::zero(), -1);
    return std::exchange(finished_, {});
  }

 private:
  void move(Call& call, Call::Phase phase) {
    for (const int sign : {-1, 1}) {
      at_server_ += call.is_at_server() ? sign : 0;
      streaming_ += call.phase == streaming ? sign : 0;
      call.phase = phase;
    }
  }

  void send(Calls::iterator entry, Duration now) {
    auto& [id, call] = *entry;
    const wire::Request asked = request_of_turn(call.attempt);
    HttpRequest request;
    try {
      request = translate(asked, call.attempt.attachments, engine_, server_->model());
    } catch (const Error& error) {
      finish(entry, error.kind() == ErrorKind::bad_input ? wire::Outcome::refused : wire::Outcome::failed,
             error.what());
      return;
    }
    call.response = Response(asked.params.value("stop_loops", Json()) == true);
    server_->connections().send(id, request.path, request.body);
    call.sent_at = now;
    move(call, sent);
  }

  Calls::iterator remove(Calls::iterator entry) {
    auto& [id, call] = *entry;
    if (call.is_at_server()) server_->connections().abort(id);
    move(call, queued);
    queue_.erase(id);
    doubtful_.erase(id);
    suspects_held_ -= static_cast<int>(context_.suspects.erase(call.name()));
    if (const LeaseId lease = call.attempt.lease->id; --by_lease_[lease] == 0) by_lease_.erase(lease);
    return calls_.erase(entry);
  }

  Calls::iterator finish(Calls::iterator entry, wire::Outcome outcome, const std::string& error,
                         wire::Result result = {}) {
    const Call& call = entry->second;
    AttemptOutput output{report_on(call.attempt, outcome, error, context_.now() - call.started)};
    output.report.result = std::move(result);
    finished_.push_back({call.attempt, std::move(output)});
    return remove(entry);
  }

  void read(Duration timeout, int wake) {
    for (const Arrival& arrival : server_->poll(timeout, wake)) {
      const auto entry = calls_.find(arrival.call);
      if (entry == calls_.end()) continue;
      Call& call = entry->second;
      if (arrival.end != Arrival::End::unsent && call.response.add(arrival)) note_progress(call);
      if (arrival.end == Arrival::End::not_yet) {
        if (call.response.must_stop()) take_result(entry);
        continue;
      }
      move(call, queued);
      if (arrival.end == Arrival::End::unsent) {
        resend_at_ = context_.now() + 5ms;
        queue_.insert(arrival.call);
      } else if (const auto error = call.response.error()) {
        take_error(entry, *error);
      } else {
        take_result(entry);
      }
    }
    while (!doubtful_.empty() && !server_->doubted_since()) {
      const auto entry = calls_.find(*doubtful_.begin());
      finish(entry, wire::Outcome::failed, entry->second.error);
    }
  }

  void note_progress(Call& call) {
    progressed_at_ = call.progressed_at = context_.now();
    if (call.phase == streaming) return;
    concurrency_.note_start(progressed_at_ - call.sent_at, progressed_at_);
    move(call, streaming);
  }

  void take_result(Calls::iterator entry) {
    Call& call = entry->second;
    concurrency_.note_success(context_.now());
    try {
      wire::Result result = std::move(call.response).result(request_of_turn(call.attempt), engine_);
      finish(entry, wire::Outcome::done, "", std::move(result));
    } catch (const Error& error) {
      finish(entry, wire::Outcome::refused, error.what());
    }
  }

  void take_error(Calls::iterator entry, const ServerError& error) {
    auto& [id, call] = *entry;
    const std::string message = error.status == 0
                                    ? fmt::format("the server failed: {}.", error.message)
                                    : fmt::format("the server answered {}: {}", error.status, error.message);
    // llama.cpp's slots share one context, and it drops them all when that is full.
    const bool is_crowded = engine_ == "llama.cpp" && contains(error.message, "Context size has been exceeded");
    const bool is_too_long = is_crowded && std::exchange(last_crowded_, id) == id && at_server_ == 0;
    if (is_too_long || (!is_crowded && is_listed(error.status, std::array{400, 413, 422}))) {
      finish(entry, wire::Outcome::refused, message);
    } else if (is_crowded || error.status == 429 || error.status == 503) {
      concurrency_.note_overload(at_server_, context_.now());
      queue_.insert(id);
    } else {
      call.error = message;
      move(call, failed);
      doubtful_.insert(id);
      server_->doubt();
    }
  }

  // A request that waits its turn gets on when any other does. Returns the limit, if the whole server has passed it.
  std::optional<std::string> enforce_timeouts(Duration now) {
    if (now - checked_at_ < 50ms) return std::nullopt;
    checked_at_ = now;
    for (auto entry = calls_.begin(); entry != calls_.end();) {
      const Call& call = entry->second;
      const Duration timeout(call.attempt.lease->prompt_timeout_ms);
      const Duration since = call.phase == streaming ? call.progressed_at : std::max(call.started, progressed_at_);
      if (timeout <= 0ms || now - since < timeout) {
        ++entry;
        continue;
      }
      std::string limit = fmt::format("within the prompt_timeout of {:g}s", in_seconds(timeout));
      if (now - progressed_at_ >= timeout / 2) return limit;
      entry = finish(entry, wire::Outcome::failed, fmt::format("the server did not go on with its answer {}.", limit));
    }
    return std::nullopt;
  }

  // Trying hundreds of prompts one by one would leave the GPU idle for hours. So many go back into the queue, and are
  // then sent a few at a time. Only those that meet a second crash are reported.
  RunnerEvents stop(const std::string& cause, const std::string& detail = {}) {
    const bool was_ready = server_->is_ready();
    RunnerEvents events{.stopped = server_->process().explain(cause, detail, was_ready),
                        .container_failed = !was_ready && server_->process().awaits_container()};
    // A server that only ever turns requests away has none in flight, and that must end too.
    const bool blames_all = queue_.size() == calls_.size();
    const std::size_t in_flight = blames_all ? calls_.size() : calls_.size() - queue_.size();
    const bool sifts = in_flight > few_suspects && suspects_held_ == 0 && !blames_all;
    if (in_flight > 0)
      log::warn("{}it had {} in flight", context_.label, count_of(static_cast<std::int64_t>(in_flight), "prompt"));
    Suspects suspects;
    for (auto entry = calls_.begin(); entry != calls_.end();) {
      const Call& call = entry->second;
      const bool was_there = call.phase != queued || blames_all;
      if (was_there && !sifts) {
        entry = finish(entry, blame_among(in_flight), *events.stopped);
        continue;
      }
      if (was_there) suspects.insert(call.name());
      events.unfinished.push_back(call.attempt);
      entry = remove(entry);
    }
    context_.suspects = std::move(suspects);
    server_.reset();
    events.finished = std::exchange(finished_, {});
    return events;
  }

  RunnerContext& context_;
  std::string engine_;
  Concurrency concurrency_;
  int group_;                              // How many are sent at a time while some are suspects.
  std::unique_ptr<ServerProcess> server_;  // Empty once it has been stopped.
  int capacity_ = 0;
  Calls calls_;  // Oldest first.
  CallId last_id_ = 0;
  std::set<CallId> queue_;
  std::set<CallId> doubtful_;
  std::map<LeaseId, int> by_lease_;
  int at_server_ = 0;
  int streaming_ = 0;
  int suspects_held_ = 0;
  CallId last_crowded_ = 0;
  Duration resend_at_{};
  Duration progressed_at_{};
  Duration checked_at_{};
  std::vector<FinishedAttempt> finished_;
};

}  // namespace

std::unique_ptr<Runner> start_http_runner(const wire::EngineSpec& spec, RunnerContext& context) {
  log::info("{}starting {} (device: {})", context.label, spec.name == "server" ? "the campaign's server" : spec.name,
            context.share.device);
  return std::make_unique<HttpRunner>(spec, context);
}

}  // namespace promptherd::worker
