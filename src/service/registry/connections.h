#pragma once

#include <cassert>

#include "service/instances/roll_call.h"

namespace fleet::service {

// Where a socket came from.
struct Origin {
  std::string address;
  bool is_untrusted_proxy = false;
  std::string credential;  // Identifies its token.
  std::string token_name;
  std::string only_id;          // For the token of a launch, or of a rented machine.
  std::string players_address;  // If its launch has one that is not where it dials from.
  std::string deployment;

  const std::string& likely_address() const { return players_address.empty() ? address : players_address; }
};

using TokenTest = std::function<bool(const std::string& app, const std::string& credential)>;

// The sockets that agents, or nodes, have dialled at this instance. Any number may claim one address, and at most one
// of them is current. `State` is what their gateway keeps for each.
template <typename State>
class Connections {
 public:
  static constexpr Millis kRivalTimeout = 2s;

  using Id = uint64_t;
  struct Connection : State {
    Id id = 0;
    PeerAddress address;  // Its id is known from `hello` on.
    Origin origin;
    std::unique_ptr<Peer> peer;
    std::map<std::string, Time> subscribers;  // The instances that want its logs and ticks, and until when.
  };
  struct Events {
    std::function<void(Connection&, const Json& frame)> hello;
    std::function<void(Connection&, const Json& frame)> report;
    std::function<void(const Connection&, const std::string& why)> current_closed;
    std::function<void(Connection&, wire::Hearing)> hearing;
  };

  Connections(Context& context, RequestRouter& router, Peer::Dialect dialect, Events events)
      : context_(context), router_(router), dialect_(dialect), events_(std::move(events)) {}

  void accept(PeerAddress address, std::unique_ptr<MessageSocket> socket, Origin origin) {
    const Id id = ++last_id_;
    Connection& connection = by_id_[id];
    connection.id = id;
    connection.address = std::move(address);
    connection.origin = std::move(origin);
    Peer::Events events{.hello = [this, id](const Json& frame) { events_.hello(by_id_.at(id), frame); },
                        .report = [this, id](const Json& frame) { events_.report(by_id_.at(id), frame); },
                        .gone = [this, id](const std::string& why) { remove(id, why); },
                        .hearing = [this, id](wire::Hearing hearing) { events_.hearing(by_id_.at(id), hearing); }};
    connection.peer = std::make_unique<Peer>(context_.scheduler, dialect_, std::move(socket), std::move(events));
  }

  // For a connection whose address another run of its program has, here or at another instance. That one keeps the
  // address for as long as it answers.
  void admit_unless_rival_answers(const Connection& newcomer, Task admit, Task note_refusal = [] {}) {
    const auto decide = [this, id = newcomer.id, admit = std::move(admit),
                         note_refusal = std::move(note_refusal)](const wire::Reply& pong) {
      if (!pong) return admit();
      note_refusal();
      if (const Connection* refused = find(id)) refused->peer->close("node_connected");
    };
    router_.ask(newcomer.address, Json{{"type", kPing}}, decide, kRivalTimeout);
  }

  void make_current(const Connection& connection) { current_[connection.address] = connection.id; }

  // Sees to a ping, or a subscription to logs or ticks. False for any other request, which is the gateway's.
  bool handle(Connection& connection, const Json& frame, const std::string& from, Peer::Replied& replied) {
    const std::string& type = frame["type"].text();
    if (type == kPing) {
      connection.peer->ping(std::move(replied));
      return true;
    }
    if (type == RollCall::kCheck) {
      connection.peer->check();
      replied({});
      return true;
    }
    if (!type.starts_with("watch_")) return false;
    connection.subscribers[from] = context_.now() + wire::kWatchLease;
    connection.peer->send(frame);
    replied({});
    return true;
  }

  void relay_to_subscribers(Connection& connection, const Json& frame) {
    std::erase_if(connection.subscribers, [now = context_.now()](const auto& one) { return one.second < now; });
    for (const auto& [instance, until] : connection.subscribers) router_.relay(instance, connection.address, frame);
  }

  void close_where(const TokenTest& is_unwanted, const std::string& reason, MessageSocket::Code code) {
    std::vector<Id> ids;
    for (const auto& [id, connection] : by_id_) {
      if (is_unwanted(connection.address.app, connection.origin.credential)) ids.push_back(id);
    }
    for (const Id id : ids) {
      if (const Connection* connection = find(id)) connection->peer->close(reason, code);
    }
  }

  Connection* find(Id id) {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : &found->second;
  }
  Connection* find_current(const PeerAddress& address) {
    const auto found = current_.find(address);
    return found == current_.end() ? nullptr : &by_id_.at(found->second);
  }
  bool has_current(const PeerAddress& address) const { return current_.contains(address); }
  std::map<Id, Connection>& all() { return by_id_; }
  size_t size() const { return by_id_.size(); }
  uint64_t accepted() const { return last_id_; }  // Since the start.

 private:
  static constexpr std::string_view kPing = "ping";

  void remove(Id id, const std::string& why) {
    const auto removed = by_id_.extract(id);
    const Connection& connection = removed.mapped();
    const auto current = current_.find(connection.address);
    if (current == current_.end() || current->second != id) return;
    current_.erase(current);
    assert(current_.size() <= by_id_.size());
    events_.current_closed(connection, why);
  }

  Context& context_;
  RequestRouter& router_;
  const Peer::Dialect dialect_;
  const Events events_;
  std::map<Id, Connection> by_id_;
  std::map<PeerAddress, Id> current_;
  Id last_id_ = 0;
};

}  // namespace fleet::service
