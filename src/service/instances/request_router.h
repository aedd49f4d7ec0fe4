#pragma once

#include "service/context.h"
#include "wire/peer.h"
#include "wire/reports.h"

namespace fleet::service {

using wire::lost;
using wire::offline;
using wire::Peer;

struct PeerAddress {
  std::string app;
  ServerId server;
  bool is_node = false;  // Whose id then stands for the server's.
  auto operator<=>(const PeerAddress&) const = default;
};

// Takes a frame to an agent or a node, through whichever instance holds its socket, and brings back what comes of it.
class RequestRouter {
 public:
  static constexpr Millis kTimeout = 5s;

  // The instance that holds the socket. `from` is the instance that asked.
  using Local = std::function<void(const PeerAddress& to, const Json& frame, const std::string& from, Peer::Replied)>;
  using Feed = std::function<void(const PeerAddress& from, const Json& frame)>;

  // The instance that has its socket, which is empty while none has. Nothing, if it is unknown.
  using Owner = std::function<std::optional<std::string>(const PeerAddress&)>;

  RequestRouter(Context& context, Local local);

  void serve_nodes(Owner owner, Local local);
  std::optional<std::string> owner_of(const PeerAddress& address) const;

  // Calls back once, perhaps at once. Peer names the errors that are not the agent's.
  void ask(const PeerAddress& to, const Json& frame, Peer::Replied replied, Millis timeout = kTimeout);
  void ask(const PeerAddress& to, const wire::Request& request, Peer::Replied replied) {
    ask(to, wire::to_json(request), std::move(replied));
  }

  // Leased frames, on their way to an instance that asked for them.
  void relay(const std::string& instance, const PeerAddress& from, const Json& frame);
  void on_feed(Feed feed) { fed_.connect(std::move(feed)); }

  // For messages between instances that are about no socket, by their `do`.
  using Notice = std::function<void(const Json& message)>;
  void on_notice(const std::string& kind, Notice notice) { notices_[kind] = std::move(notice); }

 private:
  struct PendingRequest {
    explicit PendingRequest(Scheduler& scheduler) : timeout(scheduler) {}
    Timer timeout;
    Peer::Replied replied;
  };

  void finish(int64_t number, const wire::Reply& reply);
  void send(const std::string& instance, const Json& message) { context_.store.send(instance, message.dump()); }
  void receive(const Json& message);
  const Local& local_for(const PeerAddress& to) const { return to.is_node ? local_node_ : local_; }

  Context& context_;
  Local local_;
  Local local_node_ = [](const PeerAddress&, const Json&, const std::string&, const Peer::Replied& replied) {
    replied(offline());
  };
  Owner owner_of_node_ = [](const PeerAddress&) { return std::nullopt; };
  Signal<const PeerAddress&, const Json&> fed_;
  std::map<std::string, Notice> notices_;
  std::map<int64_t, PendingRequest> calls_;
  int64_t last_call_ = 0;
};

}  // namespace fleet::service
