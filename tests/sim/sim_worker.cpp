#include "tests/sim/sim_worker.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace promptherd::sim {

using wire::Outcome;
using worker::Step;

bool SimWorker::compute(World& world) {
  if (leaving) return true;
  const auto holds = [&](std::string_view text) {
    return std::ranges::any_of(in_flight, [&](const worker::Attempt& attempt) { return attempt.prompt.text == text; });
  };
  if (host != bad_host && holds(kills_job)) return false;
  if (host != bad_host && holds(crashes)) {
    for (const worker::Attempt& attempt : in_flight) finish(attempt, worker::blame_among(in_flight.size()), "crashed");
    in_flight.clear();
    engine = {.loads = engine.loads};
  } else if (engine.key && !engine.ready() && world.below(3) == 0) {
    engine.capacity = capacity;
    ++engine.loads;
  }
  std::erase_if(in_flight, [&](const worker::Attempt& attempt) {
    if (host != bad_host && world.below(2) == 0) return false;
    if (host == bad_host) {
      finish(attempt, Outcome::failed, "bad host");
    } else {
      finish(attempt, attempt.prompt.text == good ? Outcome::done : Outcome::failed, "failed");
    }
    return true;
  });

  for (Step step = Step::load; step != Step::wait;) {
    holdings.set_engine(engine);
    const bool exclusive =
        std::ranges::any_of(in_flight, [](const worker::Attempt& attempt) { return attempt.prompt.alone; });
    step = holdings.next_step({static_cast<int>(in_flight.size()), exclusive});
    if (step == Step::start && !holdings.has_told_of_load()) break;
    if (step == Step::start) in_flight.push_back(holdings.start());
    if (step == Step::load) {
      in_flight.clear();
      engine = {.key = holdings.next()->front().lease->engine.key, .loads = engine.loads};
    }
  }
  if (!holdings.is_empty()) busy_at = world.now;
  return true;
}

void SimWorker::leave(const std::string& reason) {
  if (!std::exchange(leaving, true)) holdings.leave(reason);
}

// A success names its lease, so that a second one for the same prompt can be told from the first.
void SimWorker::finish(const worker::Attempt& attempt, Outcome outcome, const std::string& error) {
  const wire::Report report{.lease = attempt.lease->id,
                            .campaign = attempt.lease->campaign,
                            .index = attempt.prompt.index,
                            .outcome = outcome,
                            .result = {.text = fmt::format("{} {}", attempt.prompt.seed, attempt.lease->id)},
                            .error = error,
                            .duration_ms = 2000};
  holdings.finish(attempt, {report});
}

}  // namespace promptherd::sim
