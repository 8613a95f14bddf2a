#include "server/api/tokens.hpp"

#include "common/system/hash.hpp"

namespace promptherd {

Tokens::Tokens(Store& store, std::function<void(const std::string&)> publish)
    : store_(store),
      publish_(std::move(publish)),
      pair_{store.setting("token", random_hex(32)), store.setting("read_only_token", random_hex(32))} {}

Tokens::Pair Tokens::current() const {
  const std::scoped_lock lock(mutex_);
  return pair_;
}

Tokens::Pair Tokens::rotate() {
  const std::scoped_lock lock(mutex_);
  const Pair fresh{random_hex(32), random_hex(32)};
  store_.change_settings({{"token", fresh.full}, {"read_only_token", fresh.read_only}});
  pair_ = fresh;
  publish_(fresh.full);
  return pair_;
}

}  // namespace promptherd
