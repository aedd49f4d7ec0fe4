#pragma once

#include "service/planner/machine_group.h"
#include "wire/machine_token.h"

// What a group's command is given, and what is made of its answer.
namespace fleet::nodes {

Json add_input(const planner::MachineGroup& group, const wire::MachineToken& to_join);
Result<std::set<wire::NodeId>> read_list(std::string_view output);

}  // namespace fleet::nodes
