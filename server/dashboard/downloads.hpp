#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "common/base/json.hpp"

namespace promptherd {

// What became of the latest downloads. A browser fetches one by itself, and does not tell the page if it breaks off.
// Any thread may call.
class DownloadOutcomes {
 public:
  using Stream = std::function<std::string()>;

  // The same stream, which notes whether it was read to its end.
  Stream watch(const std::string& code, Stream stream);

  // {state, error}. The state is sending, sent, failed or dropped, and unknown for a link that has not been followed.
  Json view(const std::string& code);

 private:
  struct Outcome;

  std::mutex mutex_;
  std::list<std::shared_ptr<Outcome>> outcomes_;  // Oldest first. A stream may outlive this object.
};

}  // namespace promptherd
