#pragma once

#include "service/instances/counter_sync.h"
#include "service/registry/app_settings.h"
#include "service/registry/connections.h"
#include "service/registry/retirements.h"
#include "service/registry/server_record_writer.h"

namespace fleet::service {

// The agents whose sockets this instance holds: admits them, and tells the index and the store what they report.
class AgentGateway {
 public:
  static constexpr size_t kMaxSockets = 50'000;
  static constexpr size_t kMaxListedArtifacts = 1000;
  static constexpr Millis kReceiptDelay = 5s;  // So that a busy agent gets one for many reports.

  // Frames for ask() that we answer ourselves.
  static constexpr std::string_view kDismiss = "dismiss";
  static constexpr std::string_view kListArtifacts = "list_artifacts";

  using Reported = std::function<void(const PeerAddress& server, bool in_hello)>;

  AgentGateway(Context& context, ServerRegistry& registry, AppSettings& app_settings, Retirements& retirements,
               RequestRouter& router, CounterSync& counter_sync, RollCall& roll_call);

  void accept(const std::string& app, std::unique_ptr<MessageSocket> socket, Origin origin) {
    connections_.accept({app}, std::move(socket), std::move(origin));
  }
  void ask(const PeerAddress& to, const Json& frame, const std::string& from, Peer::Replied replied);

  bool holds(const PeerAddress& server) const { return connections_.has_current(server); }
  size_t sockets() const { return connections_.size(); }
  uint64_t accepted() const { return connections_.accepted(); }  // Sockets, since the start.
  uint64_t unanswered() const { return unanswered_; }            // Requests, since the start.
  Millis status_lag() const { return std::max(record_writer_.lag(), counter_sync_.lag()); }
  void on_status(Reported reported) { reported_.connect(std::move(reported)); }

  void push_config(const std::string& app);
  void close_where(const TokenTest& is_unwanted, const std::string& reason, MessageSocket::Code code) {
    connections_.close_where(is_unwanted, reason, code);
  }

 private:
  struct Agent {
    int64_t owner_revision = 0;  // 0 until it is welcomed.
    bool is_closing = false;
    bool is_leaving = false;  // It stays until it has its receipts, so those are not delayed.
    std::map<std::string, RawJson> artifacts;
    std::shared_ptr<const Json> owed_config;
  };
  using Connection = Connections<Agent>::Connection;
  using ConnectionId = Connections<Agent>::Id;

  void send_owed_config(Connection& connection);

  // agent_gateway_hello.cpp
  void greet(Connection& connection, const Json& frame);
  void take_ownership(ConnectionId id, const wire::Hello& hello);
  void inherit(const PeerAddress& address, const wire::Hello& hello, Server& server, Transaction& writes);
  static void bar_proxys_address(const Server& server, wire::Status& status);
  void welcome(Connection& connection, Server server, int64_t owner_revision);

  void take_report(Connection& connection, const Json& frame);
  void take_exit(Connection& connection, const wire::Exit& exit);
  void take_status(Connection& connection, const Json& frame);
  bool take_matches(Connection& connection, const Json& frame, std::vector<store::Entry> entries = {});
  void owe_receipt(ConnectionId id, int64_t through);
  void send_receipts();
  void take_hearing(Connection& connection, wire::Hearing hearing);
  void hang_up(const Connection& connection, const std::string& why);

  Context& context_;
  ServerRegistry& registry_;
  AppSettings& app_settings_;
  Retirements& retirements_;
  CounterSync& counter_sync_;
  RollCall& roll_call_;
  Signal<const PeerAddress&, bool> reported_;
  Connections<Agent> connections_;
  uint64_t unanswered_ = 0;
  ServerRecordWriter record_writer_{context_};
  std::map<ConnectionId, int64_t> owed_receipts_;  // The newest of each.
  Timer receipt_timer_{context_.scheduler};
};

}  // namespace fleet::service
