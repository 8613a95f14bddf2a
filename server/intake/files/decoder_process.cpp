#include "server/intake/files/decoder_process.hpp"

#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/system/process.hpp"
#include "server/columnar/columnar.hpp"

namespace promptherd {
namespace {

rlimit address_space_for_decoder() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  const std::int64_t in_use = std::stoll(read_file("/proc/self/statm")) * getpagesize();
  limit.rlim_cur = std::min(limit.rlim_cur, static_cast<rlim_t>(in_use + DecoderProcess::max_memory_bytes));
  return limit;
}

// The child has only the thread that forked. It may use malloc, which glibc keeps sound across a fork, and touches no
// other state of its parent's.
[[noreturn]] void decode(int input, int output, std::size_t max_cell_bytes, const rlimit& memory, int highest) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);  // A core file would hold the server's secrets.
  setrlimit(RLIMIT_AS, &memory);
  for (int number = 1; number < NSIG; ++number) static_cast<void>(signal(number, SIG_DFL));
  // It must not keep its parent's connections and locks alive.
  for (int number = 0; number <= highest; ++number) {
    if (number != input && number != output) close(number);
  }
  columnar_read(input, output, max_cell_bytes);
  _exit(0);
}

}  // namespace

DecoderProcess::DecoderProcess(const fs::path& path, std::size_t max_frame_bytes) : max_frame_bytes_(max_frame_bytes) {
  const File input(path, O_RDONLY);
  Pipe pipe;
  const rlimit memory = address_space_for_decoder();
  const int highest = highest_descriptor();
  pid_ = fork();
  if (pid_ < 0) fail_on_file("start a process to read", path);
  if (pid_ == 0) decode(input.descriptor(), pipe.write_end.get(), max_frame_bytes, memory, highest);
  frames_ = std::move(pipe.read_end);
}

DecoderProcess::~DecoderProcess() {
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

DecoderProcess::Frame DecoderProcess::next() {
  std::uint32_t size = 0;
  constexpr std::size_t head = 1 + sizeof size;
  if (!fill(head)) return {};
  std::memcpy(&size, &buffer_[position_ + 1], sizeof size);
  if (size > max_frame_bytes_) return {Frame::too_large};
  if (!fill(head + size)) return {};
  const Frame frame{buffer_[position_], std::string_view(buffer_).substr(position_ + head, size)};
  position_ += head + size;
  return frame;
}

bool DecoderProcess::fill(std::size_t count) {
  constexpr std::size_t piece_bytes = std::size_t{64} << 10U;
  while (buffer_.size() - position_ < count) {
    buffer_.erase(0, std::exchange(position_, 0));
    const std::size_t held = buffer_.size();
    buffer_.resize(held + piece_bytes);
    const ssize_t got = read(frames_.get(), &buffer_[held], piece_bytes);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    buffer_.resize(held + static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  }
  return true;
}

}  // namespace promptherd
