#pragma once

#include "node/core/state.h"
#include "wire/peer.h"

namespace fleet::node::ankor {

// The node's end of the socket of a run's agent. It takes and gives the plugin's frames, so that a game with no plugin
// seems to have one.
class PluginAdapter {
 public:
  struct Events {
    std::function<void(const Json& frame)> frame;  // From the game's start on.
    Task gone;                                     // The handler may destroy it.
  };

  PluginAdapter(Scheduler& scheduler, std::unique_ptr<MessageSocket> socket, std::string map_name, Events events);

  void send(const Json& request);

 private:
  void take_status(const Json& status, const Json& request_id = {});
  void run(const Json& request_id, std::deque<std::string> lines);
  void finish(const Json& request_id, const wire::Reply& reply) const;

  const std::string map_name_;
  Events events_;
  bool was_ready_ = false;
  wire::Peer agent_;
};

}  // namespace fleet::node::ankor
