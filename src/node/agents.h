#pragma once

#include "io/loop.h"
#include "node/agent_command.h"
#include "node/core/machine.h"

namespace fleet::node {

// The agents in the slots. They owe nothing to this process, which may be killed and come back at any time.
class Agents {
 public:
  Agents(io::Loop& loop, const Settings& settings) : loop_(loop), settings_(settings) {}

  void add_running(State& state) const;  // Those that it lacks, because it is damaged or was not written in time.

  Result<ProcessId> start(const Tenant& tenant, const wire::Order& order, const std::string& build) const;
  void watch(const Tenant& tenant, std::function<void(const Machine::Ending&)> ended);
  void signal(const Tenant& tenant, int signal) const;

 private:
  struct Watched {
    Tenant tenant;
    std::function<void(const Machine::Ending&)> ended;
    io::Fd process;
    std::unique_ptr<io::FdWatch> exit;
  };

  std::map<wire::LaunchId, Tenant> find_running() const;
  void await(Watched& watched, const std::optional<ProcessId>& process);
  void gone(Watched& watched);

  io::Loop& loop_;
  const Settings& settings_;
  std::map<wire::LaunchId, Watched> watched_;
};

}  // namespace fleet::node
