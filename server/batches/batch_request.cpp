#include "server/batches/batch_request.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/units.hpp"
#include "common/wire/campaign_fields.hpp"
#include "server/batches/files.hpp"
#include "server/intake/batch_line.hpp"

namespace promptherd {
namespace {

std::string expect_text_field(const Json& value, std::string_view field) {
  return checking_field(field, [&] { return expect_string(value, fmt::format("'{}'", field)); });
}

std::string required_text(const Json& body, std::string_view key) {
  const Json* value = find_member(body, key);
  if (value == nullptr) refuse_field(key, "'{}' is missing.", key);
  return expect_text_field(*value, key);
}

std::ptrdiff_t count_characters(const std::string& text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
}

Json read_metadata(const Json& metadata) {
  if (expect_object(metadata, "'metadata'").size() > 16)
    refuse_field("metadata", "'metadata' has more than 16 keys. Remove some.");
  for (const auto& member : metadata.items()) {
    const std::string field = "metadata." + shorten(member.key(), 64);
    if (count_characters(member.key()) > 64 || count_characters(expect_text_field(member.value(), field)) > 512)
      refuse_field(field, "'{}' is too long. A key may have 64 characters, and a value 512.", field);
  }
  return metadata;
}

}  // namespace

BatchRequest read_batch_request(const Json& body) {
  BatchRequest request{required_text(body, "endpoint"), required_text(body, "input_file_id"),
                       required_text(body, "completion_window")};
  expect_choice(request.endpoint, "'endpoint'", batch_endpoints(), "endpoint");
  request.window = checking_field(
      "completion_window", [&] { return expect_duration(request.completion_window, "'completion_window'", 1s); });
  if (const Json* value = find_member(body, "metadata"))
    request.metadata = checking_field("metadata", [&] { return read_metadata(*value); });
  if (const Json* value = find_member(body, "output_expires_after"))
    request.output_life =
        checking_field("output_expires_after", [&] { return read_file_life(*value, "output_expires_after"); });
  if (const Json* value = find_member(body, "campaign")) {
    expect_keys(*value, "'campaign'", keys_of(campaign_fields()), "campaign");
    if (const Json* params = find_member(*value, "params"))
      checking_field("campaign.params", [&] { expect_object(*params, "'campaign.params'"); });
    if (find_member(*value, "script") != nullptr && request.endpoint != images_endpoint)
      refuse_field("campaign.script", "a script leaves files and no text, so it can serve only {}.", images_endpoint);
    request.options = *value;
  }
  return request;
}

Json submission_for(const Batch& batch, const std::string& model) {
  Json body = batch.request.options.is_object() ? batch.request.options : Json::object();
  if (find_member(body, "name") == nullptr) body["name"] = batch.id;
  const std::string& endpoint = batch.request.endpoint;
  // OpenAI samples anew when a file is sent again.
  if (find_member(body, "seed") == nullptr) body["seed"] = std::stoul(sha256(batch.id).substr(0, 7), nullptr, 16);
  if (endpoint == embeddings_endpoint) body["task"] = "embed";
  if (find_member(body, "command") != nullptr || find_member(body, "script") != nullptr) return body;
  const bool has_server = find_member(body, "server") != nullptr;
  if (find_member(body, "model") == nullptr && (!has_server || contains(text_or_empty(body, "server"), "{model}"))) {
    if (model.empty()) refuse("no line names a 'model' in its body. Give a Hub name or a folder there.");
    body["model"] = model;
  }
  if (task_of_endpoint(endpoint) != Task::generate) return body;

  // OpenAI's defaults. A chat's answer goes on for as long as the model's context allows.
  Json params = {{"temperature", 1}, {"top_p", 1}, {"max_tokens", endpoint == completions_endpoint ? 16 : most_tokens}};
  if (!has_server) params.update({{"top_k", 0}, {"min_p", 0}, {"repetition_penalty", 1}});
  if (const Json* given = find_member(body, "params")) params.update(*given);
  body["params"] = params;
  return body;
}

}  // namespace promptherd
