#include "server/batches/output.hpp"

#include <cstdint>
#include <optional>

#include <fmt/format.h>
#include <openssl/evp.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "server/batches/files.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/intake/batch_line.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t max_image_bytes = std::int64_t{256} << 20U;

std::string base64(const std::string& bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');  // With room for a final zero.
  text.resize(static_cast<std::size_t>(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                                                       reinterpret_cast<const unsigned char*>(bytes.data()),
                                                       static_cast<int>(bytes.size()))));
  return text;
}

// A user's own engine need not count.
std::optional<std::int64_t> tokens_in(const Json& result, std::string_view key) {
  const Json* count = find_member(result.at("meta"), key);
  return count != nullptr && count->is_number_integer() ? std::optional(count->get<std::uint32_t>()) : std::nullopt;
}

class OutputWriter {
 public:
  OutputWriter(const Batch& batch, const ExportSource& source, const fs::path& folder)
      : batch_(batch),
        source_(source),
        campaign_(source.store.read(load_campaign, source.campaign)),
        outputs_(folder),
        errors_(folder) {}

  void add(const Json& result) {
    const std::string tag =
        fmt::format("{}{:08}", batch_.id.substr(batch_.id.find('_') + 1), result.at("index").get<std::int64_t>());
    Json line = {{"id", "batch_req_" + tag}, {"custom_id", result.at("id")}, {"response", nullptr}, {"error", nullptr}};
    int status = 0;
    if (result.at("state") == "done" || result.at("state") == "failed") {
      Json body = respond(result, tag, status);
      line["response"] = {{"status_code", status}, {"request_id", "req_" + tag}, {"body", std::move(body)}};
    } else {
      was_cut_short_ = true;
      line["error"] = {{"code", batch_.overdue ? "batch_expired" : "batch_cancelled"},
                       {"message", batch_.overdue ? "the completion window ended before this request had an answer."
                                                  : "the batch was cancelled before this request had an answer."}};
    }
    ++(status == 200 ? completed_ : failed_);
    (status == 200 ? outputs_ : errors_).write(dump_json(line) + '\n');
  }

  void finish() {
    BatchEnd end{.status = "completed",
                 .request_counts = {{"total", completed_ + failed_}, {"completed", completed_}, {"failed", failed_}},
                 .usage = total_usage(),
                 .output_file = outputs_.empty() ? "" : outputs_.id(),
                 .error_file = errors_.empty() ? "" : errors_.id()};
    if (was_cut_short_) end.status = batch_.overdue ? "expired" : "cancelled";
    if (!outputs_.empty()) outputs_.commit();
    if (!errors_.empty()) errors_.commit();
    source_.store.write([&](Database& db) {
      const TimePoint now = wall_clock();
      const auto life = batch_.request.output_life;
      if (!outputs_.empty()) outputs_.record(db, batch_.id + "_output.jsonl", "batch_output", life, now);
      if (!errors_.empty()) errors_.record(db, batch_.id + "_error.jsonl", "batch_output", life, now);
      end_batch(db, batch_.id, end, now);
    });
  }

 private:
  Json respond(const Json& result, const std::string& tag, int& status) {
    std::string problem;
    std::string field;
    if (result.at("state") == "failed") {
      const ErrorData failure =
          source_.store.read([&](Database& db) { return failure_of(db, campaign_.id, result.at("index")); });
      status = failure.code.empty() ? 500 : 400;  // Either code says that the request itself is at fault.
      field = failure.field;
      problem = find_member(result, "error") == nullptr ? "the request failed." : result.at("error").get<std::string>();
    } else {
      try {
        status = 200;
        return batch_.request.endpoint == images_endpoint ? images_of(result) : completion_of(result, tag);
      } catch (const Error& error) {
        status = 500;
        problem = error.what();
      }
    }
    return {{"error", openai_error(status, problem, field)}};
  }

  Json completion_of(const Json& result, const std::string& tag) {
    const Json* text = find_member(result, "text");
    if (text == nullptr) refuse("the engine's reply has no 'text'.");
    const bool is_chat = batch_.request.endpoint == chat_endpoint;
    Json choice = {{"index", 0}};
    if (is_chat) {
      choice["message"] = {{"role", "assistant"}, {"content", *text}, {"refusal", nullptr}};
    } else {
      choice["text"] = *text;
    }
    choice["logprobs"] = nullptr;
    choice["finish_reason"] = result.at("meta").value("finish_reason", Json()) == "length" ? "length" : "stop";
    return {{"id", (is_chat ? "chatcmpl-" : "cmpl-") + tag},
            {"object", is_chat ? "chat.completion" : "text_completion"},
            {"created", created()},
            {"model", batch_.model},
            {"choices", Json::array({std::move(choice)})},
            {"usage", count_usage(result)}};
  }

  Json images_of(const Json& result) const {
    Json data = Json::array();
    for (const StoredFile& file : files_of(source_, result)) {
      if (file.size > max_image_bytes) refuse("{} is too large for a line. Use `promptherd export`.", file.name);
      data.push_back(
          {{"b64_json", base64(read_file(source_.files.path_of(source_.campaign, file.index, file.sha256)))}});
    }
    if (data.empty()) refuse("the engine's reply has no 'files'.");
    return {{"created", created()}, {"data", std::move(data)}};
  }

  Json count_usage(const Json& result) {
    const auto input = tokens_in(result, "prompt_tokens");
    const auto output = tokens_in(result, "completion_tokens");
    if (!input || !output) return {};
    has_usage_ = true;
    input_tokens_ += *input;
    output_tokens_ += *output;
    return {{"prompt_tokens", *input}, {"completion_tokens", *output}, {"total_tokens", *input + *output}};
  }

  Json total_usage() const {
    if (!has_usage_) return {};
    return {{"input_tokens", input_tokens_},
            {"input_tokens_details", {{"cached_tokens", 0}}},
            {"output_tokens", output_tokens_},
            {"output_tokens_details", {{"reasoning_tokens", 0}}},
            {"total_tokens", input_tokens_ + output_tokens_}};
  }

  std::int64_t created() const {
    return std::chrono::floor<std::chrono::seconds>(campaign_.progressed_at).time_since_epoch().count();
  }

  const Batch& batch_;
  const ExportSource& source_;
  Campaign campaign_;
  NewBatchFile outputs_;
  NewBatchFile errors_;
  std::int64_t completed_ = 0;
  std::int64_t failed_ = 0;
  std::int64_t input_tokens_ = 0;
  std::int64_t output_tokens_ = 0;
  bool has_usage_ = false;
  bool was_cut_short_ = false;
};

}  // namespace

Json openai_error(int status, const std::string& message, const std::string& field) {
  return {{"message", message},
          {"type", status >= 500 ? "server_error" : "invalid_request_error"},
          {"param", text_or_json_null(field)},
          {"code", status == 401 ? Json("invalid_api_key") : Json()}};
}

void finalize_batch(const Batch& batch, const ExportSource& source, const fs::path& folder,
                    const std::atomic<bool>& abandoned) {
  OutputWriter writer(batch, source, folder);
  ResultCursor cursor(source);
  for (Json result; !abandoned && !(result = cursor.next()).is_null();) writer.add(result);
  if (!abandoned) writer.finish();
}

}  // namespace promptherd
