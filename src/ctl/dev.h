#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace fleet::ctl {

struct DevOptions {
  std::string servers;
  std::string listen = "127.0.0.1:9350";
  std::string first_port = "7777";
  std::string first_sdk_port;
  std::string config;
  std::string deployment;  // A file.
  std::vector<std::string> game;
};

// Runs a Discovery and some agents or a node, with their output prefixed, until it is interrupted or they have ended.
Result<> run_dev(const DevOptions& options);

}  // namespace fleet::ctl
