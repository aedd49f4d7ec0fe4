#pragma once

#include <list>

#include "io/fd.h"
#include "io/loop.h"

namespace fleet::net {

// Where connections wait for their TLS handshake, which costs as much as twenty requests. When a whole fleet dials at
// once, there are more than can be served before they give up. So:
//   1. the loop begins one handshake in each of its turns;
//   2. callers go before links, the sockets of agents and nodes, which say what they are in their first bytes;
//   3. the newest goes first, since it has the most timeout left;
//   4. links are begun no faster than they finish.
class HandshakeQueue {
 public:
  static constexpr Millis kCallerTimeout = 10s;
  static constexpr Millis kLinkTimeout = 8s;  // They give up after 10.
  static constexpr size_t kMaxLinksUnderWay = 64;
  static constexpr Millis kLongestUnderWay = 1s;    // After which a slow one no longer keeps others waiting.
  static constexpr size_t kLeastRoomForLinks = 16;  // So that a full instance can still say so.

  // For a link, `finished` must be called when its handshake has ended, however it has. A caller has none.
  using Admit = std::function<void(io::Fd socket, Task finished)>;

  HandshakeQueue(io::Loop& loop, std::function<size_t()> room_for_links, Admit admit);

  void enter(io::Fd socket);
  size_t callers() const { return silent_.size() + callers_.size(); }  // And those that have not said yet.
  void drop_oldest_caller() { (silent_.empty() ? callers_ : silent_).pop_front(); }

 private:
  struct Handshake {
    io::Fd socket;
    Time since;
    std::unique_ptr<io::FdWatch> watch;
  };
  using Queue = std::list<Handshake>;

  void listen_to(Queue::iterator handshake);
  void admit_soon();
  void admit_next();
  void sweep();

  io::Loop& loop_;
  std::function<size_t()> room_for_links_;
  Admit admit_;
  Queue silent_;
  Queue callers_;
  Queue links_;
  std::shared_ptr<std::map<uint64_t, Time>> under_way_ = std::make_shared<std::map<uint64_t, Time>>();
  uint64_t links_admitted_ = 0;
  Timer turn_{loop_};
  Timer sweep_{loop_};
};

}  // namespace fleet::net
