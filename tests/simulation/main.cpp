// simulate matches|deployments FIRST_SEED COUNT|trace

#include <iostream>

#include "base/text.h"
#include "simulation/deployment_simulation.h"
#include "simulation/match_simulation.h"

namespace {

using namespace fleet;

template <typename World, typename Totals>
int run(int64_t first, int64_t count) {
  Totals totals;
  for (int64_t seed = first; seed < first + count; ++seed) {
    const std::string failure = World(seed, totals).run();
    if (failure.empty()) continue;
    std::cout << cat("seed ", seed, " failed: ", failure, "\n");
    return 1;
  }
  std::cout << cat(count, " seeds passed: ", totals.describe(), "\n");
  return totals.matches > 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view which = argc == 4 ? argv[1] : "";
  if (which != "matches" && which != "deployments") {
    std::cerr << "usage: simulate matches|deployments FIRST_SEED COUNT|trace\n";
    return 2;
  }
  test::Backend::is_traced = std::string_view(argv[3]) == "trace";
  const auto chosen = which == "matches" ? run<test::MatchSimulation, test::Totals>
                                         : run<test::DeploymentSimulation, test::DeploymentSimulation::Totals>;
  return chosen(parse_integer(argv[2]).value_or(1), parse_integer(argv[3]).value_or(1));
}
