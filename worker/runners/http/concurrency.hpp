// How many requests to keep at an inference server. There is no clock or I/O here.
//
// A server is full while some requests wait in its queue. But those cannot go to another GPU that runs dry, so the
// queue is kept to what the server starts in about a second. While the server starts all that it gets, that doubles the
// number.
#pragma once

#include <deque>
#include <optional>

#include "common/base/clock.hpp"

namespace promptherd::worker {

class Concurrency {
 public:
  // `given` is the user's number, or 0.
  Concurrency(int given, int most) : given_(given), most_(most), ceiling_(most) {}

  // `streaming` is how many requests have begun to be answered.
  int limit(int streaming, Duration now);

  // A request got its first token, after `waited`.
  void note_start(Duration waited, Duration now);
  void note_success(Duration now);

  // The server turned a request away, and has `others`.
  void note_overload(int others, Duration now);

  // Whether a request may be sent beside `sent` others, after all that were turned away.
  bool allows(int sent, Duration now) const { return sent < ceiling_ && (sent > 0 || now >= overloaded_at_ + pause_); }

 private:
  int given_;
  int most_;
  int ceiling_;
  std::deque<Duration> starts_;
  std::optional<Duration> quickest_start_;
  Duration overloaded_at_{};
  Duration pause_{};
};

}  // namespace promptherd::worker
