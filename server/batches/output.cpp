#include "server/batches/output.hpp"

#include <cstdint>
#include <optional>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/system/base64.hpp"
#include "server/batches/files.hpp"
#include "server/batches/response_bodies.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/intake/batch_line.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t max_image_bytes = std::int64_t{256} << 20U;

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

  // A line with several answers has as many results, and fares as the worst of them.
  void add(const Json& next) {
    const Json& meta = results_.emplace_back(next).at("meta");
    const bool is_one_of_several = meta.contains("source_id") && meta.value("answers", Json()).is_number() &&
                                   meta.at("source_id") != next.at("id");
    if (is_one_of_several && meta.at("answers") > results_.size()) return;
    const Json id = is_one_of_several ? meta.at("source_id") : next.at("id");
    const std::vector<Json> results = std::exchange(results_, {});
    const auto undone = std::ranges::find_if(results, [](const Json& each) { return each.at("state") != "done"; });
    const Json& result = undone == results.end() ? results.front() : *undone;
    const std::string tag =
        fmt::format("{}{:08}", batch_.id.substr(batch_.id.find('_') + 1), result.at("index").get<std::int64_t>());
    Json line = {{"id", "batch_req_" + tag}, {"custom_id", id}, {"response", nullptr}, {"error", nullptr}};
    int status = 0;
    if (result.at("state") == "done" || result.at("state") == "failed") {
      Json body = respond(result, results, tag, status);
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
                 .usage = has_usage_ ? responses_usage(input_tokens_, output_tokens_) : Json(),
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
  Json respond(const Json& result, std::span<const Json> all, const std::string& tag, int& status) {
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
        const std::string& endpoint = batch_.request.endpoint;
        if (endpoint == images_endpoint) return images_of(all);
        return body_for(endpoint, all, {tag, batch_.model, created(), count_usage(all)});
      } catch (const Error& error) {
        status = 500;
        problem = error.what();
      }
    }
    return {{"error", openai_error(status, problem, field)}};
  }

  Json images_of(std::span<const Json> results) const {
    std::vector<StoredFile> files;
    for (const Json& result : results) std::ranges::copy(files_of(source_, result), std::back_inserter(files));
    Json data = Json::array();
    for (const StoredFile& file : files) {
      if (file.size > max_image_bytes) refuse("{} is too large for a line. Use `promptherd export`.", file.name);
      data.push_back(
          {{"b64_json", base64(read_file(source_.files.path_of(source_.campaign, file.index, file.sha256)))}});
    }
    if (data.empty()) refuse("the engine's reply has no 'files'.");
    return {{"created", created()}, {"data", std::move(data)}};
  }

  // The answers to one prompt count its tokens once.
  Json count_usage(std::span<const Json> results) {
    const bool embeds = batch_.request.endpoint == embeddings_endpoint;
    std::int64_t input = 0;
    std::int64_t output = 0;
    for (const Json& result : results) {
      const auto read = tokens_in(result, "prompt_tokens");
      const auto written = embeds ? std::optional<std::int64_t>(0) : tokens_in(result, "completion_tokens");
      if (!read || !written) return {};
      input = *read + (embeds ? input : 0);
      output += *written;
    }
    has_usage_ = true;
    input_tokens_ += input;
    output_tokens_ += output;
    return {{"prompt_tokens", input}, {"completion_tokens", output}, {"total_tokens", input + output}};
  }

  std::int64_t created() const {
    return std::chrono::floor<std::chrono::seconds>(campaign_.progressed_at).time_since_epoch().count();
  }

  const Batch& batch_;
  const ExportSource& source_;
  Campaign campaign_;
  std::vector<Json> results_;  // Of the line that is being read.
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
