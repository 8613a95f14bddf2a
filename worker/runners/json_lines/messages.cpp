#include "worker/runners/json_lines/messages.hpp"

#include <algorithm>
#include <functional>

#include "common/base/engine_protocol.hpp"
#include "common/base/error.hpp"
#include "common/base/json_numbers.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "worker/runners/conversation.hpp"
#include "worker/runners/reply_keys.hpp"

namespace promptherd::worker {
namespace {

// How many places in a line that is not JSON are tried as the start of a message.
constexpr int max_salvage_tries = 8;

bool has_flag(const Json& message, std::string_view key, bool value) {
  const Json* member = find_member(message, key);
  return member != nullptr && *member == value;
}

bool has_answer(const Json& message, bool counts_meta = true) {
  return message.contains("text") || message.contains("files") || (counts_meta && message.contains("meta")) ||
         message.contains("error") || message.contains("embedding");
}

// Anything of another shape is passed over, since an engine may use these keys for ends of its own.
wire::EngineFacts read_facts(const Json& ready) {
  wire::EngineFacts facts{.dtype = text_or_empty(ready, "dtype"), .reads_meta = has_flag(ready, "meta", true)};
  const Json* software = find_member(ready, "software");
  if (software == nullptr || !software->is_object()) return facts;
  for (const auto& [name, version] : software->items()) {
    if (version.is_string() && facts.software.size() < 32)
      facts.software[shorten(name, 60)] = shorten(version.get<std::string>(), 100);
  }
  return facts;
}

Ready read_ready(const Json& message) {
  try {
    const Json* protocol = find_member(message, "protocol");
    if (protocol != nullptr && *protocol != engine_protocol_version) {
      refuse("it speaks protocol {}, and this worker speaks {}. Upgrade promptherd, or leave 'protocol' out.",
             describe_json(*protocol), engine_protocol_version);
    }
    const Json* capacity = find_member(message, "capacity");
    Ready ready{.facts = read_facts(message)};
    if (capacity != nullptr)
      ready.capacity = static_cast<int>(expect_integer(*capacity, "its 'capacity'", 1, max_capacity));
    return ready;
  } catch (const Error& error) {
    return {.problem = error.what()};
  }
}

void read_result(const Json& message, Reply& reply) {
  const Json* text = find_member(message, "text");
  const Json* meta = find_member(message, "meta");
  const Json* files = find_member(message, "files");
  if (text != nullptr) reply.text = expect_string(*text, "'text'");
  if (meta != nullptr) reply.meta = expect_object(*meta, "'meta'");
  if (files != nullptr) reply.files = expect_strings(*files, "'files'");
  reply.extras = read_extras(message);
  const Json* flags = find_member(message, "flags");
  reply.is_off_schema = flags != nullptr && flags->is_array() && is_listed(Json("off_schema"), *flags);
}

Reply read_reply(const Json& message, const std::string& id) {
  Reply reply{.id = id, .fatal = has_flag(message, "fatal", true)};
  const Json* error = find_member(message, "error");
  if (error != nullptr || (reply.fatal && !has_answer(message))) {
    reply.outcome = has_flag(message, "retry", false) ? wire::Outcome::refused : wire::Outcome::failed;
    if (error != nullptr) reply.error = error->is_string() ? error->get<std::string>() : dump_json(*error);
    reply.error = trim(reply.error).empty() ? "the engine gave no reason." : shorten(reply.error, max_error_bytes);
    return reply;
  }
  try {
    read_result(message, reply);
    return reply;
  } catch (const Error& mistake) {
    return {.id = id,
            .outcome = wire::Outcome::failed,
            .error = fmt::format("in the engine's reply, {}", mistake.what()),
            .fatal = reply.fatal};
  }
}

// An engine may log a line such as {"progress": 0.5}, so only lists of ids count.
std::optional<Progress> read_progress(const Json& message) {
  const Json* advanced = find_member(message, "progress");
  const Json* waiting = find_member(message, "waiting");
  const auto fits = [](const Json* ids) {
    return ids == nullptr || (ids->is_array() && std::ranges::all_of(*ids, std::mem_fn(&Json::is_string)));
  };
  if ((advanced == nullptr && waiting == nullptr) || !fits(advanced) || !fits(waiting)) return std::nullopt;
  Progress progress;
  if (advanced != nullptr) advanced->get_to(progress.advanced);
  if (waiting != nullptr) waiting->get_to(progress.waiting.emplace());
  return progress;
}

std::optional<EngineMessage> read_message(const Json& message, bool with_meta) {
  if (!message.is_object()) return std::nullopt;
  const Json* id = find_member(message, "id");
  if (id == nullptr && has_flag(message, "ready", true)) return read_ready(message);
  if (id == nullptr && has_flag(message, "fatal", true)) return read_reply(message, "");
  if (id == nullptr) return read_progress(message);
  // An engine that prints the request which it has just read has not answered it.
  const bool echo = message.contains("dir") && !has_answer(message, !with_meta);
  if (!id->is_string() || echo) return std::nullopt;
  return read_reply(message, id->get<std::string>());
}

// The value of the first "id" in text that starts as an object does.
std::string apparent_id(std::string_view text) {
  constexpr std::string_view key = R"("id")";
  const auto at = text.find(key);
  if (!text.starts_with('{') || at == std::string_view::npos) return {};
  text.remove_prefix(at + key.size());
  for (const char expected : {':', '"'}) {
    text = trim(text);
    if (!text.starts_with(expected)) return {};
    text.remove_prefix(1);
  }
  return shorten(text.substr(0, text.find('"')), 100);
}

LogLine read_log_line(std::string_view line) {
  LogLine log_line{.text = std::string(line), .id = apparent_id(trim(line))};
  if (log_line.id.empty()) return log_line;
  try {
    if (!is_utf8(line)) refuse("the engine's reply is not UTF-8. Put binary data in a file.");
    parse_json(line, "the engine's reply");
    log_line.id.clear();
  } catch (const Error& error) {
    log_line.problem = error.what();
  }
  return log_line;
}

}  // namespace

std::string format_request(const std::string& id, const Attempt& attempt, const fs::path& folder, bool with_meta) {
  wire::Request asked = request_of_turn(attempt);
  const auto picture = [&](std::size_t place) {
    return Json{{"type", "image"}, {"path", attempt.attachments.at(place)->native()}};
  };
  // Without pictures, a conversation may be in a form that only this engine knows.
  if (!attempt.attachments.empty()) {
    for (Json& message : asked.messages) message["content"] = with_picture_parts(message["content"], picture);
  }
  if (!asked.messages.is_null()) asked.params["messages"] = std::move(asked.messages);  // That is where engines look.
  Json request;
  request["id"] = id;
  request["prompt"] = std::move(asked.text);
  request["seed"] = asked.seed;
  request["params"] = std::move(asked.params);
  if (asked.task) request["task"] = name_of(*asked.task);
  request["dir"] = folder.native();
  for (const auto& path : attempt.attachments) request["attachments"].push_back(path->native());
  if (with_meta) request["meta"] = attempt.prompt.meta.is_object() ? attempt.prompt.meta : Json::object();
  return dump_ascii_json(request) + "\n";
}

std::vector<EngineMessage> parse_line(std::string_view line, bool with_meta) {
  const Json whole = try_parse_json(line);
  if (auto message = read_message(whole, with_meta)) return {std::move(*message)};

  std::size_t at = 0;
  for (int tries = 0; whole.is_discarded() && tries < max_salvage_tries; ++tries) {
    at = line.find(R"({")", at + 1);
    if (at == std::string_view::npos) break;
    const Json tail = try_parse_json(line.substr(at));
    // A log line may quote an id, so a line with one counts here only if it is plainly an answer.
    auto message = has_answer(tail) || !tail.contains("id") ? read_message(tail, with_meta) : std::nullopt;
    if (!message) continue;
    const std::string_view head = line.substr(0, at);
    return {read_message(try_parse_json(head), with_meta).value_or(read_log_line(head)), std::move(*message)};
  }
  return {read_log_line(line)};
}

}  // namespace promptherd::worker
