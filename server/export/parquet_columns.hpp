// The columns of a campaign's Parquet export, which docs/exports.md lists. They follow from its task and its input,
// and never from its results, so every export of a campaign has the same ones.
#pragma once

#include <string>
#include <vector>

#include "server/export/source.hpp"

namespace promptherd {

struct ParquetColumn {
  enum class Origin {
    result,    // The result's key of that name.
    meta,      // That key of its `meta`.
    param,     // The same, or else that key of its `params`.
    picture,   // Its first picture.
    pictures,  // Those after the first.
    attached,  // The pictures that went with the prompt.
  };
  enum class Form { typed, json, text_or_json };

  std::string key;
  Json type;  // As server/columnar/columnar.hpp writes types.
  Origin origin = Origin::result;
  Form form = Form::typed;
  bool is_declared = false;  // The input's column `key` has the type.
  std::string name{};
};

struct ParquetColumns {
  static ParquetColumns of(const ExportSource& source);

  // For columnar_writer_new. It adds the last column, `meta`.
  Json plan() const;

  std::vector<ParquetColumn> columns;
  Json input_schema;
  std::vector<std::string> attached;  // The input's attached columns, if they get their bytes back.
};

}  // namespace promptherd
