#pragma once

#include <map>
#include <set>
#include <string>

#include "sidecar.h"

namespace example {

// One match: who may join, who has, and what the sidecar is told of it.
class Match {
 public:
  Match(const Sidecar& sidecar, const std::string& allocation_id, const Json& context);

  // How the player got in, or nothing if there is no seat for them.
  std::string admit(const std::string& player, const std::string& reservation_id);
  void leave();

  int64_t players() const { return players_; }
  void report(int64_t capacity);
  void end() const;

 private:
  void expect(const Json& roster, const std::string& how);
  void expect_backfills();
  bool take_held_seat(const std::string& player, const std::string& reservation_id);

  struct Expected {
    int64_t seats = 0;
    std::string how;
  };

  const Sidecar& sidecar_;
  std::string session_path_;
  std::string queue_;
  bool open_to_all_;
  int64_t players_ = 0;
  std::map<std::string, Expected> expected_;  // A party joins under its leader's id.
  std::set<std::string> known_backfills_;
  std::map<std::string, int64_t> held_seats_taken_;
};

}  // namespace example
