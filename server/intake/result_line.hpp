// A result of ours that is given as input.
#pragma once

#include "common/base/params.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {

// A CSV export has this for null too.
inline bool is_empty_text(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().empty();
}

class ResultLine {
 public:
  static bool is_one(const Json& record);

  // A table has the keys of `meta` as columns, and JSON as text.
  explicit ResultLine(Json record);

  const Json& at(const char* key) const;
  bool is_done() const { return at("state") == "done"; }

  // What a template or a column may name: its keys, and the user's own columns.
  Json fields() const;

  // The parameters that it was made with, less those that `options` give anew.
  Json inherited_params(const ReadOptions& options, const Declaration& engine) const;

  // The conversation that it was asked, without the answers. Null if it was a plain prompt.
  Json asked_messages() const;

  // The user's own columns, with the earlier run's figures under "source". A swept value stays only if it is among
  // `params`.
  Json next_meta(const Json& params, bool with_prompt) const;

 private:
  bool is_of_engine(const std::string& key) const;

  Json line_;
  bool is_table_;
};

}  // namespace promptherd
