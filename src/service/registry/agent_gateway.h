#pragma once

#include "service/instances/counter_sync.h"
#include "service/registry/app_settings.h"
#include "service/registry/retirements.h"
#include "service/registry/server_record_writer.h"

namespace fleet::service {

// Where a socket came from.
struct Origin {
  std::string address;
  bool is_untrusted_proxy = false;
  std::string credential;  // Identifies its token.
  std::string token_name;
  ServerId only_server;         // For the token of a launch.
  std::string players_address;  // If its launch has one that is not where it dials from.
  std::string deployment;

  const std::string& likely_address() const { return players_address.empty() ? address : players_address; }
};

// The agents whose sockets this instance holds: admits them, and tells the index and the store what they report.
class AgentGateway {
 public:
  static constexpr size_t kMaxSockets = 50'000;
  static constexpr size_t kMaxListedArtifacts = 1000;
  static constexpr Millis kRivalTimeout = 2s;
  static constexpr Millis kReceiptDelay = 5s;  // So that a busy agent gets one for many reports.

  // Frames for ask() that we answer ourselves.
  static constexpr std::string_view kPing = "ping";
  static constexpr std::string_view kDismiss = "dismiss";
  static constexpr std::string_view kListArtifacts = "list_artifacts";

  using Reported = std::function<void(const PeerAddress& server, bool in_hello)>;

  AgentGateway(Context& context, ServerRegistry& registry, AppSettings& app_settings, Retirements& retirements,
               RequestRouter& router, CounterSync& counter_sync);

  void accept(const std::string& app, std::unique_ptr<MessageSocket> socket, Origin origin);
  void ask(const PeerAddress& to, const Json& frame, const std::string& from, Peer::Replied replied);

  bool holds(const PeerAddress& server) const { return welcomed_.contains(server); }
  size_t sockets() const { return connections_.size(); }
  uint64_t accepted() const { return last_connection_; }  // Sockets, since the start.
  uint64_t unanswered() const { return unanswered_; }     // Requests, since the start.
  Millis status_lag() const { return std::max(record_writer_.lag(), counter_sync_.lag()); }
  void on_status(Reported reported) { reported_ = std::move(reported); }

  void push_config(const std::string& app);
  void close_where(const std::function<bool(const std::string& app, const std::string& credential)>& unwanted,
                   const std::string& reason, MessageSocket::Code code);

 private:
  using ConnectionId = uint64_t;

  struct Connection {
    ConnectionId id = 0;
    PeerAddress address;  // Its server is known from `hello` on.
    Origin origin;
    std::unique_ptr<Peer> peer;
    int64_t owner_revision = 0;  // 0 until it is welcomed.
    bool leaving = false;
    Subscribers subscribers;
    std::map<std::string, RawJson> artifacts;
    std::shared_ptr<const Json> owed_config;
  };

  Connection* find(ConnectionId id);
  Connection* find(const PeerAddress& address);

  void send_owed_config(Connection& connection);

  // agent_gateway_hello.cpp
  void greet(ConnectionId id, const Json& frame);
  void take_ownership(ConnectionId id, const wire::Hello& hello);
  void inherit(const PeerAddress& address, const wire::Hello& hello, Server& server, Transaction& claim);
  static void bar_proxys_address(const Server& server, wire::Status& status);
  void welcome(Connection& connection, Server server, int64_t owner_revision);

  void take_report(Connection& connection, const Json& frame);
  void take_exit(Connection& connection, const wire::Exit& exit);
  void take_status(Connection& connection, const Json& frame);
  bool take_matches(Connection& connection, const Json& frame, std::vector<store::Entry> entries = {});
  void owe_receipt(ConnectionId id, int64_t through);
  void send_receipts();
  void hang_up(ConnectionId id, const std::string& why);

  Context& context_;
  ServerRegistry& registry_;
  AppSettings& app_settings_;
  Retirements& retirements_;
  RequestRouter& router_;
  CounterSync& counter_sync_;
  Reported reported_;
  std::map<ConnectionId, Connection> connections_;
  std::map<PeerAddress, ConnectionId> welcomed_;
  ConnectionId last_connection_ = 0;
  uint64_t unanswered_ = 0;
  ServerRecordWriter record_writer_;
  std::vector<std::pair<ConnectionId, int64_t>> receipts_;  // Oldest first.
  std::set<ConnectionId> leavers_;
  Timer receipt_timer_;
};

}  // namespace fleet::service
