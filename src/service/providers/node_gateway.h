#pragma once

#include "service/fleet/gateway.h"
#include "service/providers/census.h"

namespace fleet::providers {

// The controller's end of Ankor's agent socket. It writes what the nodes report to the store, and decides nothing.
class NodeGateway {
 public:
  static constexpr size_t kMaxNodes = 10'000;  // In each app.

  NodeGateway(service::Context& context, service::Switchboard& switchboard, Census& census);

  void accept(const std::string& app, std::unique_ptr<MessageSocket> socket, service::Origin origin);
  // Through whichever instance has the node's socket.
  void ask(const std::string& app, const wire::NodeId& node, const Json& frame, service::Peer::Replied replied,
           Millis patience = service::Switchboard::kPatience);

  size_t sockets() const { return lines_.size(); }
  void close_where(const std::function<bool(const std::string& app, const std::string& credential)>& unwanted,
                   const std::string& reason, MessageSocket::Code code);

 private:
  using LineId = uint64_t;

  struct Line {
    std::string app;
    service::Origin origin;
    std::unique_ptr<service::Peer> peer;
    wire::NodeId node;
    scaler::NodeRecord record;
    std::map<std::string, bool> usable;           // By slot.
    std::vector<wire::LaunchExit> exits;          // That are not in the store yet.
    std::optional<std::set<std::string>> builds;  // That it has been told to keep.
    bool is_welcomed = false;
    bool is_writing = false;
    bool is_ahead = false;  // Of what has been written.
  };

  Line* find(LineId id);
  Line* find(const std::string& app, const wire::NodeId& node);
  void greet(LineId id, const Json& frame);
  void admit(LineId id, const wire::NodeHello& hello);
  void welcome(LineId id, Line& line);
  static Result<> take_slot(Line& line, const wire::SlotStatus& slot);
  static Result<> take_report(Line& line, const Json& frame);
  void publish(LineId id);
  void published(LineId id, size_t exits, Outcome outcome);
  void hang_up(LineId id, const std::string& why);
  void write_hang_ups();
  void name_builds(Line& line);
  void answer(const service::Address& to, const Json& frame, service::Peer::Replied replied);

  service::Context& context_;
  service::Switchboard& switchboard_;
  Census& census_;
  std::map<LineId, Line> lines_;
  std::map<std::pair<std::string, wire::NodeId>, LineId> admitted_;
  LineId last_line_ = 0;
  Timer hang_ups_;
};

}  // namespace fleet::providers
