#include "common/system/process.hpp"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/programs.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_captured_bytes = std::size_t{64} << 20U;

std::atomic<bool> commands_abandoned = false;

std::string find_program(const Command& command) {
  const std::string& name = command.arguments.at(0);
  if (contains(name, "/")) return name;
  if (const auto path = find_on_path(name, command.environment)) return *path;
  fail(ErrorKind::not_found, "there is no '{}' on PATH.", name);
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, where only async-signal-safe calls are allowed.
bool prepare_child(const Streams& streams, const fs::path& folder, int highest) {
  setsid();
  for (int number = 1; number < NSIG; ++number) static_cast<void>(signal(number, SIG_DFL));
  unblock_signals();

  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  std::array sources = {streams.input, streams.output, streams.error};
  for (int& source : sources) source = fcntl(source < 0 ? null : source, F_DUPFD_CLOEXEC, 3);
  int target = 0;
  for (const int source : sources) {
    if (dup2(source, target++) < 0) return false;
  }
  for (int number = 3; number <= highest; ++number) fcntl(number, F_SETFD, FD_CLOEXEC);
  return folder.empty() || chdir(folder.c_str()) == 0;
}

}  // namespace

std::string ExitStatus::describe() const {
  if (signal == 0) return fmt::format("exited with code {}", code);
  return fmt::format("was killed by signal {} ({})", signal, strsignal(signal));  // NOLINT(concurrency-mt-unsafe)
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_on_file("make", "a pipe");
  read_end = Descriptor(ends[0]);
  write_end = Descriptor(ends[1]);
}

Child::Child(const Command& command, Streams streams, Lifetime lifetime) : lifetime_(lifetime) {
  if (!command.folder.empty() && access(command.folder.c_str(), X_OK) != 0) fail_on_file("enter", command.folder);
  const std::string program = find_program(command);
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> variables;
  variables.reserve(command.environment.size());
  for (const auto& [name, value] : command.environment) variables.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(variables);

  Pipe report;  // Carries errno if the program never starts, and closes by itself if it does.
  const int highest = highest_descriptor();
  pid_ = fork();
  if (pid_ < 0) fail_on_file("start", program);
  if (pid_ == 0) {
    if (lifetime == Lifetime::bound) prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (prepare_child(streams, command.folder, highest)) execve(program.c_str(), argv.data(), envp.data());
    const int code = errno;
    _exit(write(report.write_end.get(), &code, sizeof code) < 0 ? 126 : 127);
  }

  report.write_end.close();
  int code = 0;
  while (read(report.read_end.get(), &code, sizeof code) < 0 && errno == EINTR) {
  }
  if (code != 0) {
    waitpid(pid_, nullptr, 0);
    errno = code;
    fail_on_file("start", program);
  }
}

Child::~Child() {
  if (lifetime_ == Lifetime::bound) {
    kill(-pid_, SIGKILL);
    // A process stuck in a driver or on a dead mount cannot die, and must not take us with it.
    wait(5s);
  }
  waitpid(pid_, nullptr, WNOHANG);
}

std::optional<ExitStatus> Child::wait(Duration timeout) {
  const auto start = Stopwatch::now();
  for (int round = 1; !status_; ++round) {
    // WNOWAIT leaves a zombie until the destructor, so that the id of its group cannot be reused before the kill.
    siginfo_t info{};
    if (waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid_) {
      status_ = info.si_code == CLD_EXITED ? ExitStatus{.code = info.si_status} : ExitStatus{.signal = info.si_status};
    } else if (elapsed_since(start) >= timeout) {
      break;
    } else {
      std::this_thread::sleep_for(backoff(round, 1ms, 20ms));
    }
  }
  return status_;
}

CommandResult run_command(const Command& command, Duration timeout) {
  Pipe output;
  Pipe error;
  Child child(command, {.output = output.write_end.get(), .error = error.write_end.get()}, Child::Lifetime::bound);
  output.write_end.close();
  error.write_end.close();

  CommandResult result;
  const auto start = Stopwatch::now();
  std::array<pollfd, 2> sources = {{{output.read_end.get(), POLLIN, 0}, {error.read_end.get(), POLLIN, 0}}};
  std::array<char, 65536> buffer{};
  while ((sources[0].fd >= 0 || sources[1].fd >= 0) && elapsed_since(start) < timeout && !commands_abandoned) {
    // A grandchild may hold the pipes open, so the end of the output is not the only sign of the end.
    const bool ended = child.wait(0ms).has_value();
    if (poll(sources.data(), sources.size(), ended ? 0 : 100) == 0 && ended) break;
    for (pollfd& source : sources) {
      if (source.revents == 0) continue;
      const ssize_t count = read(source.fd, buffer.data(), buffer.size());
      std::string& text = source.fd == output.read_end.get() ? result.output : result.error;
      if (count > 0 && text.size() < max_captured_bytes) text.append(buffer.data(), static_cast<std::size_t>(count));
      if (count == 0) source.fd = -1;
    }
  }
  result.status = child.wait(commands_abandoned ? 50ms : timeout - elapsed_since(start));
  return result;
}

void abandon_commands() { commands_abandoned = true; }

std::vector<std::string> process_status(std::int64_t pid) try {
  // The second field is the program's name in brackets, which may hold anything.
  const std::string status = read_file(fmt::format("/proc/{}/stat", pid));
  return split(status.substr(status.rfind(')') + 1), ' ');
} catch (const Error&) {
  return {};
}

int highest_descriptor() {
  std::int64_t highest = 0;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    highest = std::max(highest, parse_integer(entry.path().filename().string()).value_or(0));
  }
  return static_cast<int>(highest) + 64;  // Other threads may open more before the fork.
}

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

std::optional<std::int64_t> process_start_time(pid_t pid) {
  const auto fields = process_status(pid);
  return fields.size() < 20 || fields[0] == "Z" ? std::nullopt : parse_integer(fields[19]);
}

}  // namespace promptherd
