#pragma once

#include <set>

#include "service/providers/kubernetes/pod.h"

// What we keep of the objects that the API server shows.
namespace fleet::kubernetes {

struct Machine {
  std::string address;
  std::vector<Json> leaving_taints;  // Those that say that it is being emptied, a cordon's among them.
  bool is_being_deleted = false;
  Time cut_off_at = kNever;

  bool operator==(const Machine&) const = default;
};

struct SeenPod {
  std::string app;  // Empty if it is not one of ours after all.
  Pod facts;
  std::set<uint16_t> host_ports;
  Json tolerations;
  std::string game_container;
  std::string token_before_key;  // Empty if its token has no key at its end.

  std::string agents_container() const;
  Pod on(const Machine& machine) const;
  bool was_made_for_another(std::string_view key) const;  // False if we cannot tell.
};

Machine read_machine(const Json& node, Time now);
SeenPod read_pod(const Json& pod);
std::optional<Time> parse_time(std::string_view text);  // RFC 3339, to the millisecond.

}  // namespace fleet::kubernetes
