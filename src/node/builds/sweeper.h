#pragma once

#include <deque>

#include "base/debouncer.h"
#include "node/builds/builds.h"
#include "node/core/slots.h"

namespace fleet::node {

// Removes what has come to its end, and makes room on the disk, as Reuse has it. It does one thing at a time, so two
// launches are never given the same room, and no launch starts in a copy that is being removed.
class Sweeper {
 public:
  using Done = Builds::Done;

  Sweeper(io::Loop& loop, Trash& trash, Slots& slots, Builds& builds, std::string state_dir)
      : loop_(loop), trash_(trash), slots_(slots), builds_(builds), state_dir_(std::move(state_dir)) {}

  void sweep_soon();  // After any change of what is in use or wanted.
  void relieve_full_disk();

  // These two remove nothing unless that will be enough.
  void make_room(int64_t bytes, Done done);

  void make_room_for_copy(const SlotOccupant& occupant, std::string build_path, Done done);
  void await_turn(Done done);  // For a launch that needs no room, and must not start in a slot that is being swept.

 private:
  // The room that a copy was given, which the disk does not show as taken until its agent has made it.
  struct Promise {
    std::string path;
    int64_t bytes = 0;
  };
  using Promises = std::map<wire::LaunchId, Promise>;

  struct Need {
    std::string folder;  // Where the room is needed, which an operator may have given a disk of its own.
    int64_t bytes = 0;
    bool takes_what_there_is = false;
    // Instead of `bytes`, for a copy.
    wire::LaunchId launch;
    std::string original;
    std::string copy;
  };

  struct Request {
    Need need;
    Done done;
  };

  // What the disk says of a need.
  struct Survey {
    int64_t needed = 0;
    int64_t room = 0;  // With the victims gone.
    std::vector<Kept> victims;
    int64_t copy_bytes = 0;
    std::vector<wire::LaunchId> kept_promises;
  };

  static Survey survey(const Need& need, const Promises& promises, const std::vector<Kept>& spare,
                       const std::stop_token& stop);

  void ask(Need need, Done done);
  Reuse::Verdict judge();
  std::vector<Kept> spare_for(const Need& need);
  void work();
  void surveyed(Survey found);
  void remove(std::vector<Kept> victims);

  io::Loop& loop_;
  Trash& trash_;
  Slots& slots_;
  Builds& builds_;
  const std::string state_dir_;
  std::deque<Request> requests_;
  Promises promises_;
  std::set<std::string> passed_over_;  // The keys of what has given all that it can.
  bool is_busy_ = false;
  Debouncer working_{loop_, [this] { work(); }};
};

}  // namespace fleet::node
