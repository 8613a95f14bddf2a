#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <optional>

namespace promptherd::http {

// Bounds the number of connections. One that has shown no token yet is a stranger, and gives way to any newcomer,
// so that nobody without a token can keep the workers out. Only the event loop touches it.
class ConnectionLimit {
 public:
  static constexpr std::size_t max_strangers = 2048;
  static constexpr std::size_t max_connections = 50'000;

  // Fewer than max_connections where the process may not open so many files.
  static std::size_t room_in_this_process();

  explicit ConnectionLimit(std::size_t room) : room_(room) {}

  // One connection's place, for as long as it lives.
  class Slot {
   public:
    // `close` is called if it has to give way.
    Slot(ConnectionLimit& limit, std::function<void()> close);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    // For a connection that has shown a token. Returns false if all places are taken by others that have.
    bool make_known();
    bool is_known() const { return known_; }

   private:
    void leave_strangers();

    ConnectionLimit& limit_;
    std::function<void()> close_;
    std::optional<std::list<Slot*>::iterator> among_strangers_;
    bool known_ = false;
  };

  // How many may be known at once. The rest of the room is for newcomers, who can then be told that it is full.
  std::size_t known_limit() const;

 private:
  std::size_t room_;
  std::size_t known_ = 0;
  std::list<Slot*> strangers_;  // Oldest first.
};

}  // namespace promptherd::http
