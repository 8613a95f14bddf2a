#include "server/submission/answer_checks.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include <poll.h>
#include <unistd.h>

#include "common/base/json_text.hpp"
#include "common/system/write_all.hpp"

namespace promptherd {
namespace {

constexpr std::array answer_params = {"json_schema", "regex", "tools", "tool_choice"};
constexpr int verdict_timeout_ms = 120'000;
constexpr std::size_t most_known = 100'000;

[[noreturn]] void fail_to_check() {
  fail(ErrorKind::unavailable,
       "promptherd-engine gave no verdict on this prompt's schema, regex or tools. Simplify them, and install all of "
       "promptherd's programs from one release.");
}

}  // namespace

AnswerChecks::AnswerChecks(const fs::path& model_folder)
    : engine_(std::make_unique<Child>(Command{{sibling_program("promptherd-engine"), "--check-answers", model_folder},
                                              without_tokens(current_environment())},
                                      Streams{.input = requests_.read_end.get(), .output = verdicts_.write_end.get()},
                                      Child::Lifetime::bound)) {
  requests_.read_end.close();
  verdicts_.write_end.close();
}

bool AnswerChecks::concern(const Json& params) {
  return std::ranges::any_of(answer_params, [&](const char* name) { return find_member(params, name) != nullptr; });
}

// Empty if the engine has ended or hangs.
std::string AnswerChecks::ask(const std::string& line) const {
  if (!write_all(requests_.write_end.get(), line)) return "";
  std::string verdict;
  std::array<char, 4096> buffer{};
  while (!verdict.ends_with('\n')) {
    pollfd source{verdicts_.read_end.get(), POLLIN, 0};
    const int ready = poll(&source, 1, verdict_timeout_ms);
    if (ready < 0 && errno == EINTR) continue;
    const ssize_t count = ready > 0 ? read(source.fd, buffer.data(), buffer.size()) : 0;
    if (count <= 0) return "";
    verdict.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return verdict;
}

void AnswerChecks::check(const Json& params) {
  Json asked = Json::object();
  for (const char* name : answer_params) {
    if (const Json* value = find_member(params, name)) asked[name] = *value;
  }
  const std::string line = dump_json(asked) + '\n';
  const std::size_t hash = std::hash<std::string>()(line);
  if (!known_.contains(hash)) {
    const Json verdict = try_parse_json(engine_ ? ask(line) : "");
    if (!verdict.is_object()) {
      engine_.reset();  // A late verdict would be taken for the next prompt's.
      fail_to_check();
    }
    if (known_.size() == most_known) known_.clear();
    std::unique_ptr<Error>& refusal = known_[hash];
    if (verdict.contains("error")) {
      refusal = std::make_unique<Error>(ErrorKind::bad_input, text_or_empty(verdict, "error"),
                                        ErrorData{.field = text_or_empty(verdict, "field")});
    }
  }
  if (const auto& refusal = known_.at(hash)) refusal->rethrow("");
}

}  // namespace promptherd
