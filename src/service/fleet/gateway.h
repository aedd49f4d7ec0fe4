#pragma once

#include "service/fleet/counts.h"
#include "service/fleet/directives.h"
#include "service/fleet/retirements.h"
#include "service/fleet/scribe.h"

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
class Gateway {
 public:
  static constexpr size_t kMaxSockets = 50'000;
  static constexpr size_t kMaxListedArtifacts = 1000;
  static constexpr Millis kRivalPatience = 2s;
  static constexpr Millis kReceiptDelay = 5s;  // So that a busy agent gets one for many reports.

  // Frames for ask() that we answer ourselves.
  static constexpr std::string_view kPing = "ping";
  static constexpr std::string_view kDismiss = "dismiss";
  static constexpr std::string_view kListArtifacts = "list_artifacts";

  using Reported = std::function<void(const Address& server, bool in_hello)>;

  Gateway(Context& context, Roster& roster, Directives& directives, Retirements& retirements, Switchboard& switchboard,
          Counts& counts);

  void accept(const std::string& app, std::unique_ptr<MessageSocket> socket, Origin origin);
  void ask(const Address& to, const Json& frame, const std::string& from, Peer::Replied replied);

  bool holds(const Address& server) const { return welcomed_.contains(server); }
  size_t sockets() const { return lines_.size(); }
  uint64_t accepted() const { return last_line_; }     // Sockets, since the start.
  uint64_t unanswered() const { return unanswered_; }  // Requests, since the start.
  Millis status_lag() const { return std::max(scribe_.lag(), counts_.lag()); }
  void on_status(Reported reported) { reported_ = std::move(reported); }

  void push_config(const std::string& app);
  void close_where(const std::function<bool(const std::string& app, const std::string& credential)>& unwanted,
                   const std::string& reason, MessageSocket::Code code);

 private:
  using LineId = uint64_t;

  struct Line {
    LineId id = 0;
    Address address;  // Its server is known from `hello` on.
    Origin origin;
    std::unique_ptr<Peer> peer;
    int64_t owner_revision = 0;  // 0 until it is welcomed.
    bool leaving = false;
    Lessees lessees;
    std::map<std::string, RawJson> artifacts;
    std::shared_ptr<const Json> owed_config;
  };

  Line* find(LineId id);
  Line* find(const Address& address);

  void send_owed_config(Line& line);

  // gateway_hello.cpp
  void greet(LineId id, const Json& frame);
  void take_ownership(LineId id, const wire::Hello& hello);
  void inherit(const Address& address, const wire::Hello& hello, Server& server, Transaction& claim);
  static void bar_proxys_address(const Server& server, wire::Status& status);
  void welcome(Line& line, Server server, int64_t owner_revision);

  void take_report(Line& line, const Json& frame);
  void take_exit(Line& line, const wire::Exit& exit);
  void take_status(Line& line, const Json& frame);
  bool take_matches(Line& line, const Json& frame, std::vector<store::Entry> entries = {});
  void owe_receipt(LineId id, int64_t through);
  void send_receipts();
  void hang_up(LineId id, const std::string& why);

  Context& context_;
  Roster& roster_;
  Directives& directives_;
  Retirements& retirements_;
  Switchboard& switchboard_;
  Counts& counts_;
  Reported reported_;
  std::map<LineId, Line> lines_;
  std::map<Address, LineId> welcomed_;
  LineId last_line_ = 0;
  uint64_t unanswered_ = 0;
  Scribe scribe_;
  std::vector<std::pair<LineId, int64_t>> receipts_;  // Oldest first.
  std::set<LineId> leavers_;
  Timer receipt_timer_;
};

}  // namespace fleet::service
