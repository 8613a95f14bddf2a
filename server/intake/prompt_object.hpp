// One prompt, from a line of text, a JSON value or a row.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "common/base/params.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {

struct NewPrompt {
  std::string text;
  Json id;  // Null, text or an integer.
  std::optional<std::uint32_t> seed;
  Json params;
  Json meta;
  Json messages;        // Null unless it is a conversation, for which `text` then stands in the results.
  Json implied_params;  // The defaults that its own parameters have changed.
  // As they are given, and once they have been read, as they are stored.
  Json attachments;
  Json turns;                   // The user's later messages, or null.
  std::int64_t awaits = -1;     // In a chain, the index of its source if that has no result.
  bool has_empty_cell = false;  // In its template.
  std::string refused_field;
  std::string refusal;       // If set, the prompt is stored as failed with this marked error, and never runs.
  std::int64_t place = 0;    // As in Reading.
  bool fails_alone = false;  // If the model cannot take it, that becomes its refusal and not the submission's.
};

using PromptSink = std::function<void(const NewPrompt&)>;

class ResultLine;

// A request is written for this API, so an unknown key there is a slip. A file has columns of its own.
enum class OtherKeys { refuse, keep };

// Reads the records of one file or list, and notes in `reading` what it makes of their columns.
class PromptReader {
 public:
  PromptReader(const Declaration& engine, OtherKeys other_keys, const ReadOptions& options, Reading& reading)
      : engine_(engine), other_keys_(other_keys), options_(options), reading_(reading) {}

  // Takes a string or {prompt | messages, attachments, id, seed, params, meta}, or a result of ours. Kept keys become
  // parameters where the engine has such a parameter, and else go to `meta`. The caller adds the place to a refusal.
  NewPrompt read(Json record);

 private:
  struct Role {
    ColumnUse use = ColumnUse::meta;
    std::string name;  // Folded, unless the column is to be kept as it is.
  };

  static Json read_id(Json id);
  static void add_files_of(const Json& cell, NewPrompt& prompt);
  NewPrompt read_object(Json& record);
  NewPrompt read_result(const ResultLine& line);
  void read_same_request(const ResultLine& line, NewPrompt& prompt);
  void read_new_request(const ResultLine& line, const Json& fields, NewPrompt& prompt);
  void read_attached(const Json& record, NewPrompt& prompt) const;
  void read_conversation(Json& messages, NewPrompt& prompt);
  void check_params(NewPrompt& prompt) const;
  std::string prompt_key(const Json& record);
  void choose_column(const Json& record);
  const Role& role_of(const std::string& key, bool holds_prompt);
  void read_text(const std::string& key, Json& value, NewPrompt& prompt);
  void read_other(const std::string& key, const Role& role, Json& value, NewPrompt& prompt) const;

  const Declaration& engine_;
  OtherKeys other_keys_;
  const ReadOptions& options_;
  Reading& reading_;
  std::map<std::string, Role> roles_;
  Role latest_role_;  // Serves once there are too many keys to remember.
};

}  // namespace promptherd
