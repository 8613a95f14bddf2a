#include "tests/sim/simulation.hpp"

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "tests/unit/support.hpp"

namespace promptherd::sim {
namespace {

std::int64_t setting(const std::string& name, std::int64_t otherwise) {
  return parse_integer(variable(name).value_or("")).value_or(otherwise);
}

TEST(Simulation, EveryPromptEndsWithOneResultOrItsOwnFault) {
  const std::int64_t first = setting("PROMPTHERD_SIM_FIRST", 0);
  for (std::int64_t seed = first; seed < first + setting("PROMPTHERD_SIM_SEEDS", 200); ++seed) {
    ASSERT_EQ(simulate(static_cast<std::uint64_t>(seed)), "") << "with PROMPTHERD_SIM_FIRST=" << seed;
  }
}

TEST(Simulation, GoodPromptsThatABadHostHasFailedAreProbedAgain) { EXPECT_EQ(simulate(4818), ""); }

}  // namespace
}  // namespace promptherd::sim
