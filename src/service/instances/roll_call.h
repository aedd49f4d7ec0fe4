#pragma once

#include "base/debouncer.h"
#include "service/instances/request_router.h"

namespace fleet::service {

// Servers fall silent together: a machine's, or a rack's. So when one is slow to answer, the others are pinged, and the
// instances that hold their sockets know which are silent before a caller has to choose again.
class RollCall {
 public:
  static constexpr size_t kMostOnAMachine = 256;    // Many machines may share an address.
  static constexpr size_t kMostOtherMachines = 32;  // Of each, the server that is next in line is asked.
  static constexpr size_t kMostNextInLine = 32;     // Beside those, since other callers take the first meanwhile.
  static constexpr Millis kCooldown = 250ms;        // After a call, which walks the app's servers.
  // Those whom a call finds slow are no reason to call their machine again.
  static constexpr Millis kEcho = 2 * wire::SilenceWatch::kStep;

  // Or two slow machines would each have the other called for as long as they stay slow.
  static constexpr Millis kLocationCooldown = 3s;

  static constexpr std::string_view kCheck = "check";  // The frame, which goes no further than the instance.

  RollCall(Context& context, RequestRouter& router) : context_(context), router_(router) {}

  // For a server that a grant waits for. Asks the servers of its machine, and others in its location, however lately
  // they were asked: an answer from before the grant was sent says nothing of where its caller can go next.
  void call_around(const PeerAddress& address);
  // For a server whose ping is overdue. The same, but for those that have just been asked.
  void suspect_server(const PeerAddress& address);
  // Asks the servers that a node has started.
  void suspect_machine(const std::string& app, const std::string& machine);

 private:
  struct App {
    App(Scheduler& scheduler, Task call_them) : call(scheduler, std::move(call_them)) {}
    std::set<std::string, std::less<>> machines;
    std::set<std::string, std::less<>> locations;
    wire::ByName<Time> called_at;  // By machine.
    wire::ByName<Time> location_called_at;
    Debouncer call;
  };

  App& state_of(const std::string& app);
  bool add_machine(App& state, const std::string& machine);
  std::vector<ServerId> whom_to_ask(const std::string& app);
  void call(const std::string& app);

  Context& context_;
  RequestRouter& router_;
  std::map<std::string, App> apps_;
};

}  // namespace fleet::service
