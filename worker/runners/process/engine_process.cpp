#include "worker/runners/process/engine_process.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "worker/runners/process/job_log.hpp"
#include "worker/runners/process/reaper.hpp"

namespace promptherd::worker {
namespace {

constexpr std::size_t max_line_bytes = 16'000'000;
constexpr std::size_t max_log_line_bytes = 16'000;
constexpr std::size_t tail_bytes = 2000;
constexpr int tail_lines = 15;

// The note of a container that has started.
constexpr std::string_view inside_note = "inside";

// An exiting program closes its pipes a moment before it is gone, and its exit status says more.
constexpr Duration exit_grace = 2s;

// More than any pipe holds. It bounds the reading where a stray child of a dead engine keeps writing.
constexpr int max_final_reads = 64;

Descriptor without_blocking(Descriptor descriptor) {
  if (fcntl(descriptor.get(), F_SETFL, O_NONBLOCK) != 0) fail_on_file("set up", "a pipe");
  return descriptor;
}

// Appends what there is to read, and returns whether there was any. Closes the descriptor at its end.
bool read_some(Descriptor& source, std::string& text) {
  if (!source) return false;
  std::array<char, 65536> buffer;  // NOLINT(*-member-init)
  const ssize_t count = read(source.get(), buffer.data(), buffer.size());
  if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) source.close();
  if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0;
}

// Takes the whole lines out of `text`, which has no newline before `searched`.
std::vector<std::string> take_lines(std::string& text, std::size_t searched) {
  std::vector<std::string> lines;
  std::size_t start = 0;
  for (auto end = text.find('\n', searched); end != std::string::npos; end = text.find('\n', start)) {
    lines.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  text.erase(0, start);
  return lines;
}

}  // namespace

Environment engine_environment(const wire::EngineSpec& spec, const Share& share, Environment job) {
  Json config = spec.config.is_object() ? spec.config : Json::object();
  config["device"] = share.device;
  config["threads"] = share.threads ? Json(*share.threads) : Json();
  // A command that wraps the built-in engine may take every line of it for a reply, so it has to ask for itself.
  if (spec.command.empty()) config["progress"] = true;

  Environment environment = without_tokens(std::move(job));
  environment["PROMPTHERD_CONFIG"] = dump_json(config);
  if (share.visible) environment[grant_variable] = *share.visible;
  // Most engines are Python, where a forgotten flush would look like a hang until the timeout.
  environment.emplace("PYTHONUNBUFFERED", "1");
  return environment;
}

EngineExit describe_exit(ExitStatus status) {
  EngineExit exited{.cause = status.describe()};
  // A shell reports the signal that ended its command as an exit code.
  if (status.code > 128 && status.code < 128 + SIGRTMIN) {
    status = {.signal = status.code - 128};
    exited.cause += ", so it probably " + status.describe();
  }
  exited.terminated = status.signal == SIGTERM || status.signal == SIGUSR1 || status.signal == SIGUSR2;
  constexpr std::array other_killers = {SIGKILL, SIGINT, SIGHUP, SIGXCPU, SIGXFSZ};
  exited.killed = exited.terminated || is_listed(status.signal, other_killers);
  return exited;
}

EngineProcess::EngineProcess(const wire::EngineSpec& spec, const RunnerContext& context, const Environment& more)
    : context_(context) {
  const Command engine = prepare(spec, more);
  Pipe input;
  Pipe output;
  Pipe errors;
  input_ = without_blocking(std::move(input.write_end));
  output_ = without_blocking(std::move(output.read_end));
  errors_ = without_blocking(std::move(errors.read_end));
  const Command command =
      under_reaper(engine, container_ ? container_->commands() : RuntimeCommands(), context.scratch.folder());
  const Streams streams{input.read_end.get(), output.write_end.get(), errors.write_end.get()};
  reaper_ = std::make_unique<Child>(command, streams, Child::Lifetime::bound);
  context.usage.watch(reaper_->pid());
}

Command EngineProcess::prepare(const wire::EngineSpec& spec, const Environment& more) {
  const wire::Ticket& ticket = context_.ticket;
  std::error_code removed;  // The job's folder may be gone, which matters only if the engine travelled there.
  const fs::path ours =
      ticket.engine.empty() ? sibling_program("promptherd-engine") : fs::absolute(ticket.engine, removed);
  Environment environment = engine_environment(spec, context_.share, current_environment());
  environment["PROMPTHERD_ENGINE"] = ours;
  for (const auto& [name, value] : more) environment[name] = value;
  if (ticket.container.runtime.empty()) {
    if (spec.command.empty()) return {{ours}, environment};
    return {{"/bin/sh", "-c", spec.command}, environment, spec.folder};
  }
  log::info("{}starting {} with {}", context_.label, ticket.container.image, ticket.container.runtime);
  const ContainedEngine engine{spec, ours, environment, fmt::format("{}{}", note_prefix, inside_note)};
  container_ = std::make_unique<Container>(ticket, context_.share, context_.scratch.folder(), engine);
  return container_->command();
}

EngineProcess::~EngineProcess() {
  dismiss_reaper(reaper_->pid());
  reaper_->wait(exit_grace);
  context_.usage.retire();
}

std::vector<std::string> EngineProcess::pump(Duration timeout, int wake) {
  std::vector<std::string> lines;
  if (exit_) return lines;
  write_input();
  std::array<pollfd, 4> sources = {{{output_.get(), POLLIN, 0},
                                    {errors_.get(), POLLIN, 0},
                                    {unsent_.empty() ? -1 : input_.get(), POLLOUT, 0},
                                    {wake, POLLIN, 0}}};
  // The reaper holds standard error open to its end, which is then a moment away.
  poll(sources.data(), sources.size(), static_cast<int>((errors_ ? timeout : std::min(timeout, 5ms)).count()));
  if (sources[1].revents != 0) read_errors();
  if (sources[0].revents != 0) read_output(lines);
  check_health(lines);
  return lines;
}

void EngineProcess::finish(Duration patience) {
  input_.close();
  const auto start = Stopwatch::now();
  while (!exit_ && elapsed_since(start) < patience) {
    for (const std::string& line : pump(patience - elapsed_since(start))) log(line);
  }
}

void EngineProcess::log(std::string_view line) {
  copy_to_job_log(fmt::format("{}{}\n", context_.label, shorten(line, max_log_line_bytes)));
  if (watcher_) watcher_(line);
  // A progress bar redraws its line, and only the last drawing matters.
  line = line.substr(0, line.find_last_not_of('\r') + 1);
  tail_ += shorten(line.substr(line.rfind('\r') + 1), tail_bytes / 2) + "\n";
  while (tail_.size() > tail_bytes) tail_.erase(0, tail_.find('\n') + 1);
}

std::string EngineProcess::tail() const {
  return last_lines(tail_ + shorten(partial_error_.substr(partial_error_.rfind('\r') + 1), tail_bytes / 2), tail_lines);
}

std::string EngineProcess::explain(const std::string& cause, const std::string& detail, bool is_ready) const {
  std::string reason = fmt::format("the engine {}{}", cause, exit_ && !is_ready ? " before it was ready" : "");
  if (!is_ready && awaits_container()) {
    reason = fmt::format("the container did not start: {} {}", context_.ticket.container.runtime, cause);
  }
  log::warn("{}{}", context_.label, reason);
  reason += detail.empty() ? "." : ": " + detail;
  const std::string output = tail();
  return output.empty() ? reason : reason + "\nIts last output:\n" + output;
}

void EngineProcess::write_input() {
  if (unsent_.empty() || !input_) return;
  const ssize_t count = write(input_.get(), unsent_.data(), unsent_.size());
  if (count > 0) unsent_.erase(0, static_cast<std::size_t>(count));
  if (count < 0 && errno != EAGAIN && errno != EINTR) input_.close();
}

bool EngineProcess::read_output(std::vector<std::string>& lines) {
  const std::size_t searched = partial_output_.size();
  const bool progress = read_some(output_, partial_output_);
  if (partial_output_.size() > max_line_bytes && partial_output_.find('\n', searched) > max_line_bytes) {
    exit_ = {fmt::format("wrote a line of more than {}, the limit for a reply (a file may be larger)",
                         format_bytes(max_line_bytes))};
    partial_output_.clear();
    output_.close();
    return false;
  }
  for (std::string& line : take_lines(partial_output_, searched)) lines.push_back(std::move(line));
  return progress;
}

bool EngineProcess::read_errors() {
  const bool progress = read_some(errors_, partial_error_);
  for (const std::string& line : take_lines(partial_error_, 0)) read_error_line(line);
  if (partial_error_.size() > max_log_line_bytes) log(std::exchange(partial_error_, {}));
  return progress;
}

void EngineProcess::read_error_line(std::string_view line) {
  // A runtime may leave a line of its own unfinished.
  const auto at = line.rfind(note_prefix);
  if (at != 0) log(line.substr(0, at));
  if (at == std::string_view::npos) return;
  const std::string_view note = trim(line.substr(at + note_prefix.size()));
  if (note == inside_note) {
    inside_ = true;
  } else {
    notes_.emplace_back(note);
  }
}

void EngineProcess::check_health(std::vector<std::string>& lines) {
  if (exit_) return;
  if (const auto status = reaper_->wait(0ms)) {
    for (int reads = 0; reads < max_final_reads && (read_output(lines) || read_errors()); ++reads) {
    }
    if (!exit_) exit_ = describe_exit(*status);
  } else if (!output_ || !input_) {
    if (!cut_off_at_) cut_off_at_ = Stopwatch::now();
    if (elapsed_since(*cut_off_at_) < exit_grace) return;
    exit_ = {fmt::format("closed its standard {} and did not exit", output_ ? "input" : "output")};
  } else {
    return;
  }
  if (!partial_output_.empty()) lines.push_back(std::exchange(partial_output_, {}));
  if (!partial_error_.empty()) log(std::exchange(partial_error_, {}));
}

}  // namespace promptherd::worker
