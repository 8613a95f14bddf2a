#include "cli/show/output.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>

#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/system/write_all.hpp"

namespace promptherd::cli {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";
std::atomic<bool> passing_line_shown = false;

// The length of the printable character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7F) || lead == '\n' || lead == '\t' ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (!is_utf8(text.substr(0, length))) return 0;
  return lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0 ? 0 : length;  // U+0080 to U+009F are controls too.
}

}  // namespace

std::string harmless(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      shown += text.substr(0, length);
    } else if (!text.starts_with("\r\n")) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

std::string one_line(std::string_view text) {
  std::string line = harmless(text);
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return join(split(line, ' '), " ");
}

std::string gist(std::string_view message) {
  std::string line(message.substr(0, message.find('\n')));
  std::erase_if(line, [](char c) { return (c >= '0' && c <= '9') || c == 's'; });
  return line;
}

std::string indent(std::string_view text, std::string_view prefix) {
  return std::string(prefix) + replace_all(trim(text), "\n", "\n" + std::string(prefix));
}

void write_output(std::string_view bytes) {
  show_passing_line({});
  if (write_all(STDOUT_FILENO, bytes)) return;
  if (errno == EPIPE) throw OutputClosed();
  fail_on_file("write to", "standard output");
}

void print_json(const Json& value) { write_output(dump_json(value, 2) + "\n"); }

void answer(bool as_json, const Json& object, std::string_view text) { as_json ? print_json(object) : say("{}", text); }

void note_line(std::string_view line) {
  show_passing_line({});
  write_all(STDERR_FILENO, harmless(line) + "\n");
}

int terminal_width() {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || variable("TERM") == "dumb") return 0;
  return size.ws_col == 0 ? 80 : size.ws_col;
}

void show_passing_line(std::string_view line) {
  if (terminal_width() == 0) return;
  if (!passing_line_shown.exchange(!line.empty()) && line.empty()) return;
  // A line that wraps cannot be erased. No character is wider than its bytes, so cutting by bytes is safe.
  const auto room = static_cast<std::size_t>(std::max(terminal_width() - 1, 3));
  write_all(STDERR_FILENO, std::string(erase_line) + shorten(harmless(line), room));
}

}  // namespace promptherd::cli
