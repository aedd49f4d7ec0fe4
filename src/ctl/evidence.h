#pragma once

#include "ctl/commands.h"

// What a match has left: its usage, its log and its core.
namespace fleet::ctl {

std::string describe_samples(const Json& match);
Result<> print_match_log(Client& client, const std::string& id, Output output);
Result<> save_match(Client& client, const Json& match, const std::string& folder);

}  // namespace fleet::ctl
