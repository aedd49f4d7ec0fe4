#pragma once

#include "service/fleet/gateway.h"
#include "service/providers/node_reports.h"
#include "service/providers/runs.h"

namespace fleet::providers {

// The controller's end of Ankor's agent socket. It writes what the nodes report to the store, and decides nothing.
class NodeGateway {
 public:
  static constexpr size_t kMaxNodes = 10'000;  // In each app.

  // A frame for ask() that we answer ourselves.
  static constexpr std::string_view kDescribe = "describe";

  NodeGateway(service::Context& context, service::Switchboard& switchboard, Census& census, Runs& runs);

  static service::Address address_of(const std::string& app, const wire::NodeId& node) {
    return {app, ServerId(node.str()), true};
  }

  void accept(const std::string& app, std::unique_ptr<MessageSocket> socket, service::Origin origin);
  // Through whichever instance has the node's socket.
  void ask(const std::string& app, const wire::NodeId& node, const Json& frame, wire::Peer::Replied replied,
           Millis patience = service::Switchboard::kPatience) {
    switchboard_.ask(address_of(app, node), frame, std::move(replied), patience);
  }

  size_t sockets() const { return lines_.size(); }
  void close_where(const std::function<bool(const std::string& app, const std::string& credential)>& unwanted,
                   const std::string& reason, MessageSocket::Code code);

 private:
  using LineId = uint64_t;

  struct Line {
    std::string app;
    service::Origin origin;
    std::unique_ptr<wire::Peer> peer;
    wire::NodeId node;
    std::optional<NodeReports> reports;  // From its admission on.
    service::Lessees lessees;
    std::optional<std::set<std::string>> builds;  // That it has been told to keep.
    bool is_welcomed = false;
    bool is_writing = false;
  };

  Line* find(LineId id);
  Line* find(const std::string& app, const wire::NodeId& node);
  void greet(LineId id, const Json& frame);
  void admit(LineId id, const wire::NodeHello& hello, const Json& frame);
  void welcome(LineId id, Line& line);
  void take_report(LineId id, const Json& frame);
  void read_new_matches(LineId id, Line& line);
  void publish(LineId id);
  void add_writes(const Line& line, NodeReports::News news, Transaction& writes);
  void published(LineId id, NodeReports::News news, Outcome outcome);
  void hang_up(LineId id, const std::string& why);
  void write_hang_ups();
  void name_builds(Line& line);
  void answer(const service::Address& to, const Json& frame, const std::string& from, wire::Peer::Replied replied);

  service::Context& context_;
  service::Switchboard& switchboard_;
  Census& census_;
  Runs& runs_;
  std::map<LineId, Line> lines_;
  std::map<std::pair<std::string, wire::NodeId>, LineId> admitted_;
  LineId last_line_ = 0;
  Timer hang_ups_;
  Timer daily_;
};

}  // namespace fleet::providers
