#pragma once

#include <set>

#include "service/providers/kubernetes/pod.h"

// What we keep of the objects that the API server shows.
namespace fleet::kubernetes {

struct Machine {
  std::string address;
  bool is_cordoned = false;
  Time cut_off_at = kNever;

  bool operator==(const Machine&) const = default;
};

struct SeenPod {
  std::string app;  // Empty if it is not one of ours after all.
  Pod facts;
  std::set<uint16_t> host_ports;
  bool tolerates_cordon = false;

  Pod on(const Machine& machine) const;
};

Machine read_machine(const Json& node, Time now);
SeenPod read_pod(const Json& pod);

}  // namespace fleet::kubernetes
