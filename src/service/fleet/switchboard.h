#pragma once

#include "service/fleet/context.h"
#include "service/fleet/peer.h"

namespace fleet::service {

struct Address {
  std::string app;
  ServerId server;
  auto operator<=>(const Address&) const = default;
};

// Takes a frame to an agent or a node, through whichever instance holds its socket, and brings back what comes of it.
class Switchboard {
 public:
  static constexpr Millis kPatience = 5s;

  // The instance that holds the socket. `from` is the instance that asked.
  using Local = std::function<void(const Address& to, const Json& frame, const std::string& from, Peer::Replied)>;
  using Feed = std::function<void(const Address& from, const Json& frame)>;

  Switchboard(Context& context, Local local);

  // Calls back once, perhaps at once. Peer names the errors that are not the agent's.
  void ask(const Address& to, const Json& frame, Peer::Replied replied, Millis patience = kPatience);
  void ask(const Address& to, const wire::Request& request, Peer::Replied replied) {
    ask(to, wire::to_json(request), std::move(replied));
  }

  // The same for a node, whose id stands in the address, at the instance `owner`. With none it is offline.
  void ask_node(const std::string& owner, const Address& to, const Json& frame, Peer::Replied replied,
                Millis patience) {
    ask_at(owner, Party::node, to, frame, std::move(replied), patience);
  }
  void on_call_for_node(Local local) { local_node_ = std::move(local); }

  // Leased frames, on their way to an instance that asked for them.
  void relay(const std::string& instance, const Address& from, const Json& frame);
  void on_feed(Feed feed) { feed_ = std::move(feed); }

 private:
  enum class Party : uint8_t { agent, node };

  struct Call {
    explicit Call(Scheduler& scheduler) : timeout(scheduler) {}
    Timer timeout;
    Peer::Replied replied;
  };

  void finish(int64_t number, const wire::Reply& reply);
  void send(const std::string& instance, const Json& message) { context_.store.send(instance, message.dump()); }
  void receive(const Json& message);
  void ask_at(const std::string& owner, Party party, const Address& to, const Json& frame, Peer::Replied replied,
              Millis patience);
  const Local& local_for(Party party) const { return party == Party::node ? local_node_ : local_; }

  Context& context_;
  Local local_;
  Local local_node_ = [](const Address&, const Json&, const std::string&, const Peer::Replied& replied) {
    replied(offline());
  };
  Feed feed_;
  std::map<int64_t, Call> calls_;
  int64_t last_call_ = 0;
};

}  // namespace fleet::service
