#include "server/http/connection_limit.hpp"

#include <algorithm>

#include <sys/resource.h>

namespace promptherd::http {

std::size_t ConnectionLimit::room_in_this_process() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return max_connections;
  // The rest is for the database, result files and the schedulers' commands.
  return std::min<std::size_t>(limit.rlim_cur - limit.rlim_cur / 4, max_connections);
}

std::size_t ConnectionLimit::known_limit() const { return room_ - std::min(max_strangers, room_ / 8); }

ConnectionLimit::Slot::Slot(ConnectionLimit& limit, std::function<void()> close)
    : limit_(limit), close_(std::move(close)) {
  std::list<Slot*>& strangers = limit.strangers_;
  if (!strangers.empty() && strangers.size() >= std::min(max_strangers, limit.room_ - limit.known_)) {
    Slot* oldest = strangers.front();
    oldest->leave_strangers();
    oldest->close_();
  }
  among_strangers_ = strangers.insert(strangers.end(), this);
}

ConnectionLimit::Slot::~Slot() {
  leave_strangers();
  if (known_) --limit_.known_;
}

bool ConnectionLimit::Slot::make_known() {
  if (known_) return true;
  if (limit_.known_ >= limit_.known_limit()) return false;
  leave_strangers();
  ++limit_.known_;
  known_ = true;
  return true;
}

void ConnectionLimit::Slot::leave_strangers() {
  if (among_strangers_) limit_.strangers_.erase(*among_strangers_);
  among_strangers_.reset();
}

}  // namespace promptherd::http
