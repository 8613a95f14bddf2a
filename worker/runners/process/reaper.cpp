#include "worker/runners/process/reaper.hpp"

#include <csignal>
#include <thread>

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::worker {
namespace {

// Whether the reaper becomes the parent of what the engine leaves behind, and so can kill it.
constexpr std::string_view adopt_word = "adopt";

// Schedulers send the usual signals to every process of a job, so the reaper listens to none of those.
int dismissed_signal() { return SIGRTMIN; }
int orphaned_signal() { return SIGRTMIN + 1; }

// Each child that dies leaves its own children to us, so this ends when there is no descendant.
void kill_descendants() {
  for (int round = 1;; ++round) {
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
    if (reaped < 0) return;
    for (const auto& entry : fs::directory_iterator("/proc")) {
      const auto pid = parse_integer(entry.path().filename().native());
      const auto status = pid ? process_status(*pid) : std::vector<std::string>();
      if (pid && status.size() > 1 && parse_integer(status[1]) == getpid()) kill(static_cast<pid_t>(*pid), SIGKILL);
    }
    std::this_thread::sleep_for(backoff(round, Duration(1), Duration(100)));
  }
}

pid_t start_engine(char** arguments) {
  const pid_t engine = fork();
  if (engine == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    unblock_signals();
    execv(arguments[0], arguments);
  }
  if (engine <= 0) fail_on_file("start", arguments[0]);
  // The worker must see it when the engine closes these.
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  return engine;
}

bool is_orphaned_within(Duration patience) {
  sigset_t orphaned;
  sigemptyset(&orphaned);
  sigaddset(&orphaned, orphaned_signal());
  const timespec limit{.tv_nsec = std::chrono::nanoseconds(patience).count()};
  return sigtimedwait(&orphaned, nullptr, &limit) > 0;
}

int end_like(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, WTERMSIG(status));
  static_cast<void>(raise(WTERMSIG(status)));
  pthread_sigmask(SIG_UNBLOCK, &fatal, nullptr);
  return 128 + WTERMSIG(status);
}

}  // namespace

Command under_reaper(Command command, const RuntimeCommands& container, const fs::path& scratch) {
  // This name holds even after an upgrade has replaced the program's file.
  command.arguments.insert(command.arguments.begin(),
                           {"/proc/self/exe", std::string(reaper_flag), std::to_string(getpid()), scratch,
                            container.remove, std::string(container.detaches ? "spare" : adopt_word)});
  return command;
}

void dismiss_reaper(pid_t reaper) { kill(reaper, dismissed_signal()); }

int run_reaper(std::span<char*> arguments) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_NAME, "engine-reaper");
  prctl(PR_SET_PDEATHSIG, orphaned_signal());
  if (arguments.size() < 5 || parse_integer(arguments[0]) != getppid()) {
    refuse("{} is for the worker's own use. See --help.", reaper_flag);
  }
  const std::string removal = arguments[2];
  const auto clean_up = [&] {
    remove_container(removal, current_environment());
    remove_quietly(arguments[1]);
  };
  if (arguments[3] == adopt_word) prctl(PR_SET_CHILD_SUBREAPER, 1);

  const pid_t engine = start_engine(&arguments[4]);
  while (true) {
    const int seen = sigwaitinfo(&all, nullptr);
    if (seen == dismissed_signal() || seen == orphaned_signal()) {
      kill_descendants();
      if (seen == orphaned_signal()) clean_up();
      return 0;
    }
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended != engine) continue;
      kill_descendants();
      // A dying worker's pipes close, and so end its engine, a moment before we hear of its death.
      if (is_orphaned_within(Duration(removal.empty() ? 0 : 200))) clean_up();
      return end_like(status);
    }
  }
}

}  // namespace promptherd::worker
