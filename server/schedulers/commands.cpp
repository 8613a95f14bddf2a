#include "server/schedulers/commands.hpp"

#include <algorithm>

#include <pwd.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {

CommandResult SchedulerCommands::run(Arguments arguments, Environment environment, fs::path folder) const {
  const std::string program = arguments.front();
  try {
    return run_command({std::move(arguments), std::move(environment), std::move(folder)}, deadline_());
  } catch (const Error& error) {
    refuse("{} Start the server where {} works, such as on a login node, or use --pool local.", error.what(), program);
  }
}

std::string SchedulerCommands::ask(Arguments arguments, Environment environment) const {
  const std::string program = arguments.front();
  CommandResult result = run(std::move(arguments), std::move(environment));
  if (!result.success()) fail(ErrorKind::unavailable, "{}", complaint_of(program, result));
  return std::move(result.output);
}

Environment SchedulerCommands::job_environment() {
  Environment environment = without_tokens(current_environment());
  std::erase_if(environment, [](const auto& entry) {
    return entry.first.starts_with("SGE_HGR_") ||
           is_one_of(entry.first,
                     {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES"});
  });
  return environment;
}

std::string complaint_of(const std::string& program, const CommandResult& result) {
  if (!result.status) return program + " did not answer";
  // HTCondor follows its errors with paragraphs of advice.
  std::string_view said = trim(trim(result.error).empty() ? result.output : result.error);
  said = trim(said.substr(0, said.find("Extra Info:")));
  if (said.empty()) return program + " " + result.status->describe();
  return (said.starts_with(program) ? "" : program + ": ") + shorten(last_lines(said, 10), 2000);
}

bool mentions(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

bool is_one_of(std::string_view word, Words words) { return is_listed(word, words); }

std::string user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::string buffer(16384, '\0');
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : variable("USER").value_or("*");
}

std::string as_shell_line(const Arguments& arguments) { return join(names_of(arguments, shell_quote), " "); }

}  // namespace promptherd
