// A request in the words of one inference server. All start from OpenAI's API, and each has its own for the rest.
#pragma once

#include <string>
#include <string_view>

#include "worker/runners/attempt.hpp"

namespace promptherd::worker {

struct HttpRequest {
  std::string_view path;
  std::string body;
};

// `engine` is an inference server's name, and `model` what that calls its model. `attachments` are the files of the
// request's. Refuses what no server can be asked, and throws an Error of another kind if a file cannot be read.
HttpRequest translate(const wire::Request& request, const AttachmentPaths& attachments, std::string_view engine,
                      const std::string& model);

}  // namespace promptherd::worker
