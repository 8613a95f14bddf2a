#include "worker/runners/json_lines/json_lines_runner.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "common/wire/flags.hpp"
#include "worker/runners/json_lines/messages.hpp"
#include "worker/runners/process/engine_process.hpp"
#include "worker/runners/reply_files.hpp"
#include "worker/runners/reply_keys.hpp"

namespace promptherd::worker {
namespace {

class JsonLinesRunner : public Runner {
 public:
  JsonLinesRunner(const wire::EngineSpec& spec, RunnerContext& context)
      : context_(context), started_(context.now()), process_(std::make_unique<EngineProcess>(spec, context)) {}

  // An engine with nothing to do gets a moment to exit by itself.
  ~JsonLinesRunner() override {
    const std::vector<SentRequest> dropped = in_flight_.take_all();
    if (process_ && capacity_ > 0 && dropped.empty()) process_->finish(1s);
    process_.reset();
    for (const SentRequest& request : dropped) remove_quietly(request.folder);
  }

  int capacity() const override { return capacity_; }
  wire::EngineFacts facts() const override { return facts_; }
  Occupancy occupancy() const override { return in_flight_.occupancy(); }
  std::map<LeaseId, int> prompts_by_lease() const override { return in_flight_.count_by_lease(); }
  void flush() override { process_->write_input(); }

  void start(std::vector<Attempt> batch) override {
    SentRequest request{.id = context_.scratch.take_id(), .attempt = std::move(batch.at(0)), .started = context_.now()};
    request.folder = context_.scratch.folder() / request.id;
    process_->send(format_request(request.id, request.attempt, request.folder, facts_.reads_meta));
    if (in_flight_.occupancy().prompts == 0) flush();  // The engine has nothing else to do.
    in_flight_.add(std::move(request));
  }

  RunnerEvents poll(Duration timeout, int wake) override {
    read(timeout, wake);
    const Duration now = context_.now();
    for (const SentRequest& request : in_flight_.take_garbled(now))
      add_failure(request, wire::Outcome::failed, request.garbled_problem);
    if (!fault_.empty()) return stop(capacity_ > 0 ? "reported a fatal error" : "cannot be used", fault_);
    if (const auto& exited = process_->engine_exit()) {
      if (!context_.job_is_ending(exited)) return stop(exited->cause);
    } else if (const SentRequest* late = in_flight_.overdue(now)) {
      const Duration limit(late->attempt.lease->prompt_timeout_ms);
      return time_out(fmt::format("within the prompt_timeout of {:g}s", in_seconds(limit)));
    }
    return {std::exchange(finished_, {})};
  }

  RunnerEvents time_out(const std::string& limit) override {
    if (capacity_ > 0) return stop("did not answer " + limit);
    return stop((process_->awaits_container() ? "did not get that far " : R"(did not print {"ready": true} )") + limit);
  }

  std::vector<FinishedAttempt> collect() override {
    read(Duration::zero(), -1);
    return std::exchange(finished_, {});
  }

 private:
  void read(Duration timeout, int wake) {
    for (const std::string& line : process_->pump(timeout, wake)) {
      for (EngineMessage& message : parse_line(line, facts_.reads_meta))
        std::visit([this](auto& part) { receive(part); }, message);
    }
  }

  void receive(const Ready& ready) {
    if (capacity_ > 0 || !fault_.empty()) return;
    fault_ = ready.problem;
    if (!fault_.empty()) return;
    capacity_ = ready.capacity;
    facts_ = ready.facts;
    log::info("{}the engine is ready after {}, and takes {} at a time", context_.label,
              format_duration(context_.now() - started_), count_of(capacity_, "prompt"));
  }

  void receive(Reply& reply) {
    if (reply.fatal && fault_.empty()) fault_ = reply.error.empty() ? "it gave no reason." : reply.error;
    // Its neighbours in the batch may have caused the error, so it is judged with them.
    if (reply.fatal && (reply.outcome == wire::Outcome::failed || reply.id.empty())) return;

    const Duration now = context_.now();
    std::optional<SentRequest> request = in_flight_.take(reply.id, now);
    if (!request) {
      process_->log(context_.scratch.gave_out(reply.id)
                        ? fmt::format("promptherd ignored a second reply to {}.", describe_json(reply.id))
                        : "promptherd ignored a reply with an unknown id. Copy the request's 'id' into the reply.");
      return;
    }
    AttemptOutput output{report_on(request->attempt, reply.outcome, reply.error, now - request->started),
                         request->folder};
    output.report.result.text = std::move(reply.text);
    output.report.result.meta = std::move(reply.meta);
    output.report.result.extras = std::move(reply.extras);
    if (reply.is_off_schema) output.report.result.flags = wire::flag_off_schema;
    try {
      attach_files(output, reply.files);
    } catch (const Error& error) {
      output = {as_failure(output.report, error.what()), request->folder};
    }
    finished_.push_back({std::move(request->attempt), std::move(output)});
  }

  void receive(const Progress& progress) { in_flight_.note_progress(progress, context_.now()); }

  void receive(const LogLine& line) {
    process_->log(line.text);
    if (!line.id.empty()) in_flight_.mark_garbled(line.id, line.problem, context_.now());
  }

  void add_failure(const SentRequest& request, wire::Outcome outcome, const std::string& error) {
    const Duration took = context_.now() - request.started;
    finished_.push_back({request.attempt, {report_on(request.attempt, outcome, error, took), request.folder}});
  }

  RunnerEvents stop(const std::string& cause, const std::string& detail = {}) {
    std::string reason = process_->explain(cause, detail, capacity_ > 0);
    const bool container_failed = capacity_ == 0 && process_->awaits_container();
    process_.reset();
    const std::vector<SentRequest> lost = in_flight_.take_all();
    if (!lost.empty()) log::warn("{}it had {} in flight", context_.label, count_of(std::ssize(lost), "prompt"));
    for (const SentRequest& request : lost) add_failure(request, blame_among(lost.size()), reason);
    return {std::exchange(finished_, {}), std::move(reason), container_failed};
  }

  RunnerContext& context_;
  Duration started_;
  std::unique_ptr<EngineProcess> process_;  // Empty once it has been stopped.
  int capacity_ = 0;
  wire::EngineFacts facts_;
  InFlight in_flight_;
  std::vector<FinishedAttempt> finished_;
  std::string fault_;  // Why the engine cannot go on: a fatal error, or a problem with its ready line.
};

}  // namespace

std::unique_ptr<Runner> start_json_lines_runner(const wire::EngineSpec& spec, RunnerContext& context) {
  log::info("{}starting {} (device: {})", context.label,
            spec.command.empty() ? "promptherd-engine" : "the campaign's engine", context.share.device);
  return std::make_unique<JsonLinesRunner>(spec, context);
}

}  // namespace promptherd::worker
