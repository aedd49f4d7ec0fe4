// simulate matches|loads|deployments|machines FIRST_SEED COUNT|trace [PATTERN]
//
// It stops at the first seed that fails, or the first whose failure has the pattern in it.

#include <iostream>

#include "base/text.h"
#include "config/pattern.h"
#include "simulation/deployment_simulation.h"
#include "simulation/match_simulation.h"

namespace {

using namespace fleet;

template <typename World, typename Totals>
int run(int64_t first, int64_t count, const config::Pattern& awaited, auto... options) {
  Totals totals;
  bool has_failed = false;
  for (int64_t seed = first; seed < first + count; ++seed) {
    const std::string failure = World(seed, totals, options...).run();
    if (failure.empty()) continue;
    std::cout << cat("seed ", seed, " failed: ", failure, "\n");
    has_failed = true;
    if (awaited.found_in(failure)) break;
  }
  if (has_failed) return 1;
  std::cout << cat(count, " seeds passed: ", totals.describe(), "\n");
  return totals.matches > 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view which = argc == 4 || argc == 5 ? argv[1] : "";
  if (which != "matches" && which != "loads" && which != "deployments" && which != "machines") {
    std::cerr << "usage: simulate matches|loads|deployments|machines FIRST_SEED COUNT|trace [PATTERN]\n";
    return 2;
  }
  test::Backend::is_traced = std::string_view(argv[3]) == "trace";
  const int64_t first = parse_integer(argv[2]).value_or(1);
  const int64_t count = parse_integer(argv[3]).value_or(1);
  const config::Pattern awaited(argc == 5 ? argv[4] : "");
  if (which == "matches" || which == "loads") {
    return run<test::MatchSimulation, test::Totals>(first, count, awaited, which == "loads");
  }
  return run<test::DeploymentSimulation, test::DeploymentSimulation::Totals>(first, count, awaited,
                                                                             which == "machines");
}
