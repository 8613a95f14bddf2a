// What an engine prints, and what a worker and the server say to each other.
#include "tests/fuzz/target.hpp"
#include "worker/runners/json_lines/messages.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace promptherd;
  const std::string text(data, data + size);
  worker::parse_line(text);
  fuzz::try_each([&] { wire::encode(wire::decode<wire::SyncRequest>(text)); },
                 [&] { wire::decode<wire::SyncReply>(text); }, [&] { wire::decode<wire::Registration>(text); },
                 [&] { wire::decode<wire::Ticket>(text); });
  return 0;
}
