#pragma once

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "common/base/clock.hpp"
#include "common/system/hash.hpp"

namespace promptherd {

// Secrets that may stand in a link, since each is worth something once and for a short time. They die with the server.
// Any thread may call.
template <class Value>
class OneTimeCodes {
 public:
  explicit OneTimeCodes(Duration lifetime) : lifetime_(lifetime) {}

  // Returns 16 hexadecimal digits.
  std::string issue(Value value, TimePoint now) {
    const std::scoped_lock lock(mutex_);
    while (!open_.empty() && (open_.size() >= max_open || open_.front().expires_at <= now)) open_.pop_front();
    return open_.emplace_back(Open{random_hex(8), now + lifetime_, std::move(value)}).code;
  }

  std::optional<Value> redeem(std::string_view code, TimePoint now) {
    const std::scoped_lock lock(mutex_);
    const auto found = find(code, now);
    if (found == open_.end()) return std::nullopt;
    std::optional<Value> value = std::move(found->value);
    open_.erase(found);
    return value;
  }

  // What redeem() would return. The code stays good.
  std::optional<Value> peek(std::string_view code, TimePoint now) {
    const std::scoped_lock lock(mutex_);
    const auto found = find(code, now);
    return found == open_.end() ? std::nullopt : std::optional(found->value);
  }

 private:
  static constexpr std::size_t max_open = 256;

  struct Open {
    std::string code;
    TimePoint expires_at;
    Value value;
  };

  std::list<Open>::iterator find(std::string_view code, TimePoint now) {
    return std::ranges::find_if(
        open_, [&](const Open& open) { return same_secret(open.code, code) && open.expires_at > now; });
  }

  Duration lifetime_;
  std::mutex mutex_;
  std::list<Open> open_;  // Oldest first.
};

}  // namespace promptherd
