#include "server/http/crowd.hpp"

#include <algorithm>

#include <sys/resource.h>

namespace promptherd::http {

std::size_t Crowd::room_in_this_process() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return max_connections;
  // The rest is for the database, result files and the schedulers' commands.
  return std::min<std::size_t>(limit.rlim_cur - limit.rlim_cur / 4, max_connections);
}

std::size_t Crowd::known_limit() const { return room_ - std::min(max_strangers, room_ / 8); }

Crowd::Seat::Seat(Crowd& crowd, std::function<void()> close) : crowd_(crowd), close_(std::move(close)) {
  std::list<Seat*>& strangers = crowd.strangers_;
  if (!strangers.empty() && strangers.size() >= std::min(max_strangers, crowd.room_ - crowd.known_)) {
    Seat* oldest = strangers.front();
    oldest->leave_strangers();
    oldest->close_();
  }
  among_strangers_ = strangers.insert(strangers.end(), this);
}

Crowd::Seat::~Seat() {
  leave_strangers();
  if (known_) --crowd_.known_;
}

bool Crowd::Seat::make_known() {
  if (known_) return true;
  if (crowd_.known_ >= crowd_.known_limit()) return false;
  leave_strangers();
  ++crowd_.known_;
  known_ = true;
  return true;
}

void Crowd::Seat::leave_strangers() {
  if (among_strangers_) crowd_.strangers_.erase(*among_strangers_);
  among_strangers_.reset();
}

}  // namespace promptherd::http
