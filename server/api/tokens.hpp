#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "server/store/store.hpp"

namespace promptherd {

// The tokens of people. They last until they are rotated. Any thread may call.
class Tokens {
 public:
  struct Pair {
    std::string full;
    std::string read_only;  // Opens the routes that change nothing.
  };

  // `publish` tells this home's clients of a new full token.
  Tokens(Store& store, std::function<void(const std::string&)> publish);

  Pair current() const;

  // The old ones stop working at once. Jobs have their own, and are not disturbed.
  Pair rotate();

 private:
  Store& store_;
  std::function<void(const std::string&)> publish_;
  mutable std::mutex mutex_;
  Pair pair_;
};

}  // namespace promptherd
