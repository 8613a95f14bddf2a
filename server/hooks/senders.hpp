// One attempt at a delivery. Each blocks until the delivery's timeout at most, and fails soon after `abandoned` is set.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "common/wire/home.hpp"
#include "server/hooks/deliveries.hpp"

namespace promptherd {

// Throws an Error if the command cannot be started.
DeliveryOutcome run_hook_command(const Delivery& delivery, const Home& home, const std::atomic<bool>& abandoned);

DeliveryOutcome call_webhook(const Delivery& delivery, const std::atomic<bool>& abandoned);

// Whether it is an HTTP or HTTPS URL.
bool is_web_address(const std::string& url);

inline void keep_tail(std::string& tail, std::string_view more) {
  constexpr std::size_t max_bytes = 2000;
  if (tail.append(more).size() > max_bytes) tail.erase(0, tail.size() - max_bytes);
}

}  // namespace promptherd
