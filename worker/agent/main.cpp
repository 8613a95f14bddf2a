// promptherd-worker: the process in a job. It runs one agent for each engine that its GPUs have room for.
#include <atomic>
#include <csignal>
#include <cstdio>
#include <deque>
#include <future>
#include <span>

#include <unistd.h>

#include "common/base/engine_protocol.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/libtorch_build.hpp"
#include "common/system/log.hpp"
#include "common/wire/job_faults.hpp"
#include "worker/agent/agent.hpp"
#include "worker/agent/log_sender.hpp"
#include "worker/agent/server_connection.hpp"
#include "worker/gpu/claim.hpp"
#include "worker/gpu/cuda.hpp"
#include "worker/runners/process/reaper.hpp"

namespace promptherd::worker {
namespace {

constexpr std::string_view usage = R"(Usage: promptherd-worker --ticket FILE

Computes prompts for a promptherd server, with one engine for each GPU in $CUDA_VISIBLE_DEVICES.
The server's job scripts start it; to run prompts, see 'promptherd run --help'.

  --ticket FILE   Where the server is, and the job's token. The server writes it
  --version       Print the version
  --help          Print this
)";

// After a signal, the process ends by then even if a thread is stuck on the network or in a file system.
constexpr Duration signal_deadline = 3s;

// Grid Engine warns with these, and Slurm's --signal is mostly set to one of them.
bool is_warning(int signal) { return signal == SIGUSR1 || signal == SIGUSR2; }

const std::map<int, std::string_view>& ending_signals() {
  static const std::map<int, std::string_view> names = {
      {SIGTERM, "SIGTERM"}, {SIGINT, "SIGINT"}, {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}};
  return names;
}

// Leaves the signals to the main thread, which takes them from the returned set. An agent that ends sends SIGRTMIN.
sigset_t block_signals() {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGRTMIN);
  for (const auto& [number, name] : ending_signals()) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Returns when no agent is running.
void watch_signals(const sigset_t& signals, std::deque<Agent>& agents, const std::atomic<std::size_t>& running) {
  std::optional<Stopwatch::time_point> signalled_at;
  while (running > 0) {
    const timespec moment{.tv_nsec = 50'000'000};
    const auto seen = ending_signals().find(sigtimedwait(&signals, nullptr, signalled_at ? &moment : nullptr));
    if (seen != ending_signals().end() && !signalled_at) {
      const std::string reason = fmt::format("the worker got {}", seen->second);
      if (is_warning(seen->first)) {
        log::info("{}, and starts no more prompts", reason);
        for (Agent& agent : agents) agent.drain(reason);
      } else {
        signalled_at = Stopwatch::now();
        for (Agent& agent : agents) agent.end(reason);
      }
    }
    if (signalled_at && elapsed_since(*signalled_at) >= signal_deadline) {
      log::warn("ending on a signal, without waiting any longer for the server or the engine");
      for (const Agent& agent : agents) remove_quietly(agent.scratch());
      _exit(0);
    }
  }
}

void work(const fs::path& ticket_file) {
  const sigset_t signals = block_signals();
  const wire::Ticket ticket = read_ticket(ticket_file);
  const LogSender log_sender(ticket_file, ticket);
  const GpuClaim claim(ticket, current_environment());
  if (!claim.gpus().empty()) log::info("the scheduler named no GPU, so this job takes {}", join(claim.gpus(), ", "));
  const std::vector<Share> shares = divide_grant(ticket, claim.environment());
  log::info("promptherd-worker {} runs job {} on {}{}", PROMPTHERD_VERSION, ticket.job, host_name(),
            wire::fault_tag(wire::worker_started));
  if (std::ssize(shares) * ticket.gpus_per_engine < ticket.gpus) {
    log::warn("the pool asks for {}, but {} names fewer, so this job runs {}", count_of(ticket.gpus, "GPU"),
              grant_variable, count_of(std::ssize(shares), "engine"));
  }

  std::deque<Agent> agents;
  for (const Share& share : shares) {
    agents.emplace_back(ticket_file, ticket, share,
                        shares.size() > 1 ? fmt::format("[GPU {}] ", share.gpu_list()) : "");
  }
  std::atomic<std::size_t> running = agents.size();
  std::vector<std::future<Ending>> endings;
  endings.reserve(agents.size());
  for (Agent& agent : agents) {
    endings.push_back(std::async(std::launch::async, [&] {
      Ending ending = agent.run();
      --running;
      kill(getpid(), SIGRTMIN);
      return ending;
    }));
  }
  watch_signals(signals, agents, running);

  for (auto& future : endings) {
    const Ending ending = future.get();
    if (!ending.orderly) fail(ErrorKind::unavailable, "{}{}", ending.reason, ending.reason.ends_with('.') ? "" : ".");
  }
}

std::string version() {
  return fmt::format("promptherd-worker {}\nworker protocol: {}\nengine protocol: {}\nlibtorch: {}\n",
                     PROMPTHERD_VERSION, wire::protocol_version, engine_protocol_version, libtorch_of_sibling_engine());
}

int run(std::span<char*> arguments) {
  if (!arguments.empty() && arguments[0] == reaper_flag) return run_reaper(arguments.subspan(1));
  if (!arguments.empty() && arguments[0] == cuda_uuid_flag) {
    fmt::print("{}\n", uuid_of_first_cuda_device());
    return 0;
  }
  std::string ticket_file;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view word = arguments[i];
    if (word == "--help" || word == "-h" || word == "--version") {
      fmt::print("{}", word == "--version" ? version() : usage);
      return 0;
    }
    if (word.starts_with("--ticket=")) {
      ticket_file = word.substr(word.find('=') + 1);
    } else if (word != "--ticket") {
      refuse("there is no option '{}'. {}", word, suggest(word, {"--ticket", "--version", "--help"}));
    } else if (++i < arguments.size()) {
      ticket_file = arguments[i];
    }
  }
  if (ticket_file.empty()) refuse("pass --ticket FILE. To run prompts, see 'promptherd run --help'.");
  work(fs::absolute(ticket_file));
  return 0;
}

}  // namespace
}  // namespace promptherd::worker

int main(int count, char** arguments) {
  int code = 1;
  try {
    code = promptherd::worker::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const promptherd::Error*>(&error);
    const std::string tag = known == nullptr ? "" : promptherd::wire::fault_tag(known->data().code);
    static_cast<void>(std::fprintf(stderr, "promptherd-worker: %s%s\n", error.what(), tag.c_str()));
  }
  if (promptherd::worker::Sampler::any_thread_left()) _exit(code);
  return code;
}
