#include "server/intake/batch_file.hpp"

#include <cstdint>
#include <functional>
#include <unordered_set>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "server/intake/batch_line.hpp"
#include "server/intake/files/encoding.hpp"
#include "server/intake/files/json_records.hpp"
#include "server/intake/files/text_stream.hpp"
#include "server/intake/uploads.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_errors = 100;

// Beyond these, a repeated id is left for the submission to find, which it does in constant memory.
constexpr std::size_t max_remembered_id_bytes = std::size_t{4} << 20U;

// Those that are not blank, for as long as `visit` returns true.
void for_each_line(const fs::path& path, const std::function<bool(const std::string&, std::int64_t number)>& visit) {
  Reading reading;
  find_encoding(path, "", reading);
  LineReader lines(path, reading.encoding);
  for (std::string line; lines.next(line);) {
    if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
    if (!trim(line).empty() && !visit(line, lines.number())) return;
  }
}

class Surveyor {
 public:
  explicit Surveyor(std::string endpoint) : endpoint_(std::move(endpoint)) {}

  bool add(const std::string& text, std::int64_t number) {
    try {
      check(text);
    } catch (const Error& error) {
      survey.errors.emplace_back(error.kind(), error.marked(),
                                 ErrorData{std::string(code_), error.data().field, number});
    }
    return survey.errors.size() < max_errors;
  }

  BatchSurvey survey;

 private:
  void check(const std::string& text) {
    code_ = "invalid_json_line";
    const Json line = parse_record(text);
    code_ = "invalid_request";
    check_batch_line(line);
    code_ = "url_mismatch";
    if (!endpoint_.empty() && line.at("url") != endpoint_)
      refuse_field("url", "'url' is {}, and the batch's endpoint is {}. Make them agree.",
                   describe_json(line.at("url")), endpoint_);

    code_ = "duplicate_custom_id";
    const auto& id = line.at("custom_id").get_ref<const std::string&>();
    if (ids_.contains(id))
      refuse_field("custom_id", "'custom_id' {} is an earlier line's too. Make them unique.", describe_json(id));
    id_bytes_ += id.size();
    if (id_bytes_ < max_remembered_id_bytes) ids_.insert(id);

    code_ = "mismatched_model";
    const Json* named = find_member(line.at("body"), "model");
    const std::string model = named == nullptr ? survey.model : expect_string(*named, "'model'");
    if (survey.model.empty()) survey.model = model;
    if (model != survey.model) {
      refuse_field("model", "'model' is {} here, and {} before. Make a file for each model.", describe_json(model),
                   describe_json(survey.model));
    }
  }

  std::string endpoint_;
  std::string_view code_;  // For the check that is under way.
  std::unordered_set<std::string> ids_;
  std::size_t id_bytes_ = 0;
};

// Null if it is no batch file.
Json url_of_first_request(const fs::path& path) try {
  Json found;
  for_each_line(path, [&](const std::string& line, std::int64_t) {
    if (const Json record = parse_record(line); is_batch_line(record)) found = record.at("url");
    return false;
  });
  return found;
} catch (const Error&) {
  return {};
}

}  // namespace

BatchSurvey survey_batch_file(const fs::path& path, const std::string& endpoint) {
  Surveyor surveyor(endpoint);
  bool is_empty = true;
  try {
    for_each_line(path, [&](const std::string& line, std::int64_t number) {
      is_empty = false;
      return surveyor.add(line, number);
    });
    if (is_empty)
      surveyor.survey.errors.emplace_back(ErrorKind::bad_input, "the file holds no requests. Write one to a line.",
                                          ErrorData{"empty_file"});
  } catch (const Error& error) {
    surveyor.survey.errors.emplace_back(error.kind(), error.marked(), ErrorData{"invalid_file_format"});
  }
  return surveyor.survey;
}

void take_model_from_batch_file(Json& body, const fs::path& uploads_folder) {
  const Json* upload = find_member(body, "upload");
  if (upload == nullptr || !upload->is_string()) return;
  if (find_member(body, "command") != nullptr || find_member(body, "script") != nullptr) return;
  const PromptFile file = find_upload(uploads_folder, *upload);
  const Json url = url_of_first_request(file.path);
  if (url == embeddings_endpoint && find_member(body, "task") == nullptr) body["task"] = "embed";
  if (url.is_null() || find_member(body, "model") != nullptr || find_member(body, "server") != nullptr) return;
  for (const PromptFile& part : file.parts.empty() ? std::vector{file} : file.parts) {
    const BatchSurvey survey = survey_batch_file(part.path, "");
    if (!survey.errors.empty()) {
      const Error& error = survey.errors.front();
      error.rethrow(error.data().line == 0 ? part.name + ": "
                                           : fmt::format("{}, line {}: ", part.name, error.data().line));
    }
    if (survey.model.empty()) continue;
    if (const std::string before = text_or_empty(body, "model"); !before.empty() && before != survey.model)
      refuse("{} names the model {}, and the files before it {}. Submit them apart.", part.name,
             describe_json(survey.model), describe_json(before));
    body["model"] = survey.model;
  }
}

}  // namespace promptherd
