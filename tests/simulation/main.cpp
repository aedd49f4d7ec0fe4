// simulate FIRST_SEED COUNT

#include <iostream>

#include "base/text.h"
#include "simulation/simulation.h"

int main(int argc, char** argv) {
  using namespace fleet;
  const int64_t first = parse_integer(argc > 1 ? argv[1] : "").value_or(1);
  const int64_t count = parse_integer(argc > 2 ? argv[2] : "").value_or(1);

  test::Totals totals;
  for (int64_t seed = first; seed < first + count; ++seed) {
    const std::string failure = test::Simulation(seed, totals).run();
    if (failure.empty()) continue;
    std::cout << cat("seed ", seed, " failed: ", failure, "\n");
    return 1;
  }
  std::cout << cat(count, " seeds passed: ", totals.faults, " faults, ", totals.data_losses,
                   " losses of the store's data, ", totals.hang_ups, " hang-ups, ", totals.matches, " matches, ",
                   totals.backfills, " backfills, ", totals.holds, " holds, ", totals.places, " places on lists, ",
                   totals.abandoned, " abandoned grants ended, ", totals.emptied, " matches ran empty, ",
                   totals.departures, " containers left\n");
  return totals.matches > 0 ? 0 : 1;
}
