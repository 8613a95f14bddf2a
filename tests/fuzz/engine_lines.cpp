// What an engine or a script's runner prints, and what a worker and the server say to each other.
#include "tests/fuzz/target.hpp"
#include "worker/agent/engine_messages.hpp"
#include "worker/agent/script_run.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace promptherd;
  const std::string text(data, data + size);
  worker::parse_line(text);
  worker::status_in_note(text);
  fuzz::try_each([&] { wire::encode(wire::decode<wire::SyncRequest>(text)); },
                 [&] { wire::decode<wire::SyncReply>(text); }, [&] { wire::decode<wire::Registration>(text); },
                 [&] { wire::decode<wire::Ticket>(text); });
  return 0;
}
