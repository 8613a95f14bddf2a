#include "worker/engine/runtime/protocol.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <iostream>
#include <set>

#include <poll.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/json_text.hpp"
#include "common/base/params.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

void check_part(const Json& part) {
  const std::string type = text_or_empty(part, "type");
  const Json* value = find_member(part, type == "image" ? "path" : "text");
  if ((type != "text" && type != "image") || value == nullptr || !value->is_string())
    refuse(R"(a part of a message must be {{"type": "text", "text": "..."}} or {{"type": "image", "path": "..."}}.)");
}

void check_messages_with_parts(Json messages) {
  for (Json& message : messages) {
    const Json* content = find_member(message, "content");
    if (content == nullptr || !content->is_array()) continue;
    std::ranges::for_each(*content, check_part);
    message["content"] = "";
  }
  check_messages(messages);
}

}  // namespace

std::vector<std::string> LineReader::read(bool wait) {
  std::vector<std::string> lines;
  std::array<char, 65536> buffer;
  while (!closed_) {
    pollfd input{descriptor_, POLLIN, 0};
    const int ready = poll(&input, 1, wait && lines.empty() ? -1 : 0);
    if (ready == 0) break;
    const ssize_t count = ready < 0 ? -1 : ::read(descriptor_, buffer.data(), buffer.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (count < 0) fail_on_file("read", "standard input");
    closed_ = count == 0;
    for (const char c : closed_ ? std::string_view("\n") : std::string_view(buffer.data(), count)) {
      if (c != '\n') {
        partial_ += c;
      } else if (std::string line = std::exchange(partial_, {}); !trim(line).empty()) {
        lines.push_back(std::move(line));
      }
    }
  }
  return lines;
}

Request parse_request(const Json& line) {
  Request request;
  if (const Json* id = find_member(line, "id")) request.id = *id;
  const Json* prompt = find_member(line, "prompt");
  if (prompt == nullptr || !prompt->is_string()) refuse("a request needs a 'prompt' that is text.");
  request.prompt = prompt->get<std::string>();
  if (const Json* seed = find_member(line, "seed")) {
    if (!seed->is_number_unsigned()) refuse("'seed' must be a whole number from 0, not {}.", describe_json(*seed));
    request.seed = seed->get<std::uint64_t>();
  }
  if (const Json* params = find_member(line, "params")) request.params = *params;
  if (const Json* messages = find_member(request.params, "messages")) {
    check_messages_with_parts(*messages);
    request.messages = *messages;
  }
  if (request.params.is_object()) request.params.erase("messages");
  if (const Json* dir = find_member(line, "dir")) request.dir = expect_string(*dir, "'dir'");
  if (const Json* files = find_member(line, "attachments")) {
    for (const std::string& path : expect_strings(*files, "'attachments'")) request.attachments.emplace_back(path);
  }
  return request;
}

std::string summary_of(const std::exception& error) {
  const std::string_view message = trim(error.what());
  return std::string(message.substr(0, message.find('\n')));
}

void serve(Engine& engine, LineReader& input, const std::function<void(const Json&)>& send,
           std::optional<Duration> progress_interval, const Json& software) {
  std::set<Json> unanswered;
  const auto answer = [&](const Json& reply) {
    unanswered.erase(reply.at("id"));
    send(reply);
  };
  const auto accept = [&](const Json& line) {
    const Json* id = find_member(line, "id");
    if (id == nullptr) {
      std::cerr << "warning: skipped a line that is not a JSON object with an 'id'.\n";
      return;
    }
    unanswered.insert(*id);
    try {
      engine.add(parse_request(line));
    } catch (const Error& error) {
      answer({{"id", *id}, {"error", error.what()}, {"retry", false}});
    }
  };

  send({{"ready", true},
        {"capacity", engine.capacity()},
        {"protocol", 1},
        {"dtype", engine.dtype()},
        {"software", software}});
  auto reported_at = Stopwatch::now();
  try {
    while (engine.busy() || !input.closed()) {
      for (const std::string& line : input.read(!engine.busy())) accept(try_parse_json(line));
      if (!engine.busy()) continue;
      for (const Json& reply : engine.step()) answer(reply);
      if (!progress_interval || !engine.busy() || elapsed_since(reported_at) < *progress_interval) continue;
      const EngineProgress progress = engine.progress();
      send({{"progress", progress.advanced}, {"waiting", progress.waiting}});
      reported_at = Stopwatch::now();
    }
  } catch (const std::exception& error) {
    for (const Json& id : unanswered) send({{"id", id}, {"error", summary_of(error)}, {"fatal", true}});
    throw;
  }
}

}  // namespace promptherd
