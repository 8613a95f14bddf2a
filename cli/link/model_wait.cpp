#include "cli/link/model_wait.hpp"

#include <algorithm>
#include <thread>

#include "cli/show/progress.hpp"
#include "common/base/text.hpp"
#include "common/system/change_signal.hpp"
#include "common/wire/data_files.hpp"

namespace promptherd::cli {
namespace {

// Polls on a thread and a connection of its own, for as long as it lives.
class DownloadWatcher {
 public:
  DownloadWatcher(const ServerAddress& server, std::string model)
      : client_(server), model_(std::move(model)), thread_([this] { watch(); }) {}

  ~DownloadWatcher() {
    finished_.raise();
    client_.interrupt();
  }

 private:
  void watch() {
    ProgressDisplay display;
    for (finished_.wait(0, 300ms); finished_.count() == 0; finished_.wait(0, 300ms)) {
      try {
        const Json reply = parse_reply(client_.send({.target = api_target("/pulls"), .patience = 10s}));
        for (const Json& pull : reply.at("items")) {
          if (is_ours(text_of(pull, "model"))) display.show(progress_of(pull));
        }
      } catch (const std::exception&) {
        return;  // The call that waits meets the same trouble, and reports it.
      }
    }
  }

  bool is_ours(const std::string& name) const { return model_ == name || model_.starts_with(name + "@"); }

  Progress progress_of(const Json& pull) {
    const auto done = pull.at("bytes_done").get<std::int64_t>();
    const auto total = pull.at("bytes_total").get<std::int64_t>();
    const char* noun = model_.starts_with(hub_url_start) ? "data set" : "model";
    const std::string waiting = text_of(pull, "waiting");
    if (total == 0) return {.figures = fmt::format("looking up the {}", noun), .remark = waiting};
    Progress progress{
        .fraction = static_cast<double>(done) / static_cast<double>(std::max<std::int64_t>(total, 1)),
        .figures = fmt::format("downloading the {}: {} of {}", noun, format_bytes(done), format_bytes(total)),
        .remark = waiting};
    // A resumed download starts far in, so the rate counts from the first look, or from the last wait.
    if (first_bytes_ <= 0 || !waiting.empty()) {
      first_bytes_ = done;
      first_look_ = Stopwatch::now();
    } else if (done > first_bytes_) {
      const double rate = static_cast<double>(done - first_bytes_) / in_seconds(elapsed_since(first_look_));
      const Duration left(static_cast<std::int64_t>(1000 * static_cast<double>(total - done) / rate));
      progress.figures +=
          fmt::format(", {}/s, {} left", format_bytes(static_cast<std::int64_t>(rate)), format_duration(left));
    }
    return progress;
  }

  HttpClient client_;
  std::string model_;
  ChangeSignal finished_;
  std::int64_t first_bytes_ = 0;
  Stopwatch::time_point first_look_;
  std::jthread thread_;
};

}  // namespace

Json post_awaiting_model(Connection& connection, const std::string& route, const Json& body, const std::string& model,
                         const std::string& idempotency_key) {
  HttpCall request{.method = "POST", .target = api_target(route), .body = dump_json(body), .patience = 48h};
  if (!idempotency_key.empty()) request.headers["Idempotency-Key"] = idempotency_key;
  std::string reply;
  connection.repeat([&](HttpClient& client) {
    std::optional<DownloadWatcher> watcher;
    if (!model.empty()) watcher.emplace(connection.address(), model);
    reply = client.send(request);
  });
  return parse_reply(reply);
}

Json pull_model(Connection& connection, const std::string& model, const std::string& engine) {
  return post_awaiting_model(
      connection, "/pulls",
      {{"model", model}, {"engine", engine.empty() ? Json() : Json(engine)}, {"cwd", fs::current_path().string()}},
      model);
}

}  // namespace promptherd::cli
