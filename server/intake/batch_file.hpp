// What holds for a whole file of OpenAI batch requests.
#pragma once

#include <string>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/json.hpp"

namespace promptherd {

struct BatchSurvey {
  std::string model;          // Empty if no line names one.
  std::vector<Error> errors;  // The first hundred, with OpenAI's codes.
};

// Every line must be a request with an id of its own, for one model and, unless that is empty, for `endpoint`.
BatchSurvey survey_batch_file(const fs::path& path, const std::string& endpoint);

// If a submission names no engine and its upload is a batch file, gives it the model that the lines name.
void take_model_from_batch_file(Json& body, const fs::path& uploads_folder);

}  // namespace promptherd
