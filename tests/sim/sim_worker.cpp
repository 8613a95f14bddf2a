#include "tests/sim/sim_worker.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "worker/agent/flights.hpp"

namespace promptherd::sim {

using wire::Outcome;
using worker::Step;

bool SimWorker::compute(World& world) {
  if (leaving) return true;
  const auto holds = [&](std::string_view text) {
    return std::ranges::any_of(in_flight, [&](const worker::Task& task) { return task.prompt.text == text; });
  };
  if (host != bad_host && holds(kills_job)) return false;
  if (host != bad_host && holds(crashes)) {
    for (const worker::Task& task : in_flight) finish(task, worker::blame_among(in_flight.size()), "crashed");
    in_flight.clear();
    engine = {.loads = engine.loads};
  } else if (engine.key && !engine.ready() && world.below(3) == 0) {
    engine.capacity = capacity;
    ++engine.loads;
  }
  std::erase_if(in_flight, [&](const worker::Task& task) {
    if (host != bad_host && world.below(2) == 0) return false;
    if (host == bad_host) {
      finish(task, Outcome::failed, "bad host");
    } else {
      finish(task, task.prompt.text == good ? Outcome::done : Outcome::failed, "failed");
    }
    return true;
  });

  for (Step step = Step::load; step != Step::wait;) {
    holdings.set_engine(engine);
    const bool exclusive = std::ranges::any_of(in_flight, [](const worker::Task& task) { return task.prompt.alone; });
    step = holdings.next_step({static_cast<int>(in_flight.size()), exclusive});
    if (step == Step::start) in_flight.push_back(holdings.start());
    if (step == Step::load) {
      in_flight.clear();
      engine = {.key = holdings.next()->lease->engine.key, .loads = engine.loads};
    }
  }
  if (!holdings.is_empty()) busy_at = world.now;
  return true;
}

void SimWorker::leave(const std::string& reason) {
  if (!std::exchange(leaving, true)) holdings.leave(reason);
}

// A success names its lease, so that a second one for the same prompt can be told from the first.
void SimWorker::finish(const worker::Task& task, Outcome outcome, const std::string& error) {
  const wire::Report report{.lease = task.lease->id,
                            .campaign = task.lease->campaign,
                            .index = task.prompt.index,
                            .outcome = outcome,
                            .text = fmt::format("{} {}", task.prompt.seed, task.lease->id),
                            .error = error,
                            .duration_ms = 2000};
  holdings.finish(task, {report});
}

}  // namespace promptherd::sim
