#pragma once

#include <cstdint>
#include <vector>

#include "service/matchmaker/work.h"

namespace fleet::matchmaker {

struct Party {
  int64_t size = 1;
  double strength = 0;  // Of each of its players.
};

// Whether parties of these sizes fit in so many teams with none split. The search is bounded, and may give up.
bool fit_in_teams(std::vector<int64_t> sizes, int64_t teams, int64_t team_size, Work& work);

// Each party's team, from 0, such that the teams' means are as near as a bounded search finds. They must fit, and fill
// all the teams.
std::vector<int64_t> make_teams(const std::vector<Party>& parties, int64_t teams, Work& work);

}  // namespace fleet::matchmaker
