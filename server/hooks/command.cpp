#include <array>

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "common/system/process.hpp"
#include "server/hooks/senders.hpp"

namespace promptherd {
namespace {

// With the home, `promptherd` finds this server.
Environment environment_for(const Delivery& delivery, const Home& home) {
  Environment environment = without_tokens(current_environment());
  environment.erase("PROMPTHERD_URL");
  environment["PROMPTHERD_HOME"] = home.folder;
  environment["PROMPTHERD_CAMPAIGN"] = campaign_label(delivery.campaign);
  environment["PROMPTHERD_STATE"] = Json::parse(delivery.payload).at("campaign").at("state");
  environment["PROMPTHERD_EVENT"] = delivery.event;
  environment["PROMPTHERD_EVENT_ID"] = delivery.event_id;
  return environment;
}

// Unlike a pipe, it need not be read.
File payload_file(const Delivery& delivery, const Home& home) {
  File file = unnamed_file(home.folder);
  file.write(delivery.payload + '\n');
  file.seek(0);
  return file;
}

}  // namespace

DeliveryOutcome run_hook_command(const Delivery& delivery, const Home& home, const std::atomic<bool>& abandoned) {
  const File input = payload_file(delivery, home);
  const Pipe output;
  Child child({{"/bin/sh", "-c", delivery.target}, environment_for(delivery, home), delivery.folder},
              {input.descriptor(), output.write_end.get(), output.write_end.get()}, Child::Lifetime::bound);

  DeliveryOutcome outcome;
  std::optional<ExitStatus> status;
  std::array<char, 65536> buffer{};
  for (const auto start = Stopwatch::now(); !status && !abandoned && elapsed_since(start) < delivery.timeout;) {
    // The buffer is as large as a pipe, so one read after the end takes the last words.
    status = child.wait(0ms);
    pollfd source{output.read_end.get(), POLLIN, 0};
    if (poll(&source, 1, status ? 0 : 20) <= 0) continue;
    if (const ssize_t count = read(source.fd, buffer.data(), buffer.size()); count > 0)
      keep_tail(outcome.output, {buffer.data(), static_cast<std::size_t>(count)});
  }
  if (!status) {
    outcome.error = fmt::format("the command was killed after {}", format_duration(delivery.timeout));
  } else if (!status->success()) {
    outcome.error = "the command " + status->describe();
    outcome.may_pass = status->code != 126 && status->code != 127;  // The shell cannot run it, or cannot find it.
  }
  return outcome;
}

}  // namespace promptherd
