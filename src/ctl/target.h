#pragma once

#include "base/result.h"

namespace fleet::ctl {

// Where Discovery is, and who we are to it.
struct Target {
  std::string url;
  std::string token;
  std::string ca_file;
  std::string app;  // Empty: the token's.
};

// Completes what the flags gave, with the token and the defaults.
Result<Target> find_target(Target target, const std::string& token_file);

// While `fleetctl dev` runs, a file of this user's tells the other commands where it is.
Result<> write_dev_file(const Target& target);
void remove_dev_file(const Target& target);  // Unless a later one has replaced it.

}  // namespace fleet::ctl
