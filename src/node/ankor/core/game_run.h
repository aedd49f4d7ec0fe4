#pragma once

#include "node/ankor/core/journal.h"
#include "node/ankor/core/plugin_adapter.h"
#include "node/core/slots.h"

namespace fleet::node::ankor {

// The node's conversation with one run of its own game, in the words of Ankor's plugin socket, and the timeouts that
// follow from it.
class GameRun {
 public:
  static constexpr Millis kStartTimeout = 60s;
  static constexpr Millis kQuitTimeout = 10s;
  static constexpr Millis kAnswerTimeout = 10s;
  static constexpr Millis kSocketDrain = 2s;  // How long a plugin's socket is read after its game has gone.
  static constexpr size_t kMaxFrameBytes = 2 << 20;
  static constexpr size_t kMaxEventBytes = wire::kMaxPostBytes - 128;  // So that a post can hold it.
  static constexpr int64_t kMaxUnstoredEvents = 512;
  static constexpr size_t kMaxUnstoredBytes = 4 << 20;

  struct Context {
    Scheduler& scheduler;
    Slots& slots;
    Journal& journal;
    std::function<void(const Json& frame)> relay;
    std::function<void(const LogEntry&)> note;
  };
  using Answered = std::function<void(const wire::Reply&)>;

  GameRun(const Context& context, const SlotOccupant& occupant, bool is_adopted);

  void accept_plugin(std::unique_ptr<MessageSocket> socket);
  void accept_agent(std::unique_ptr<MessageSocket> socket);
  void ask(Json request, Answered answered);  // Adds the request_id.
  void acknowledge();                         // Tells the plugin which events the journal has stored.
  void hang_up(MessageSocket::Code code);
  void end(Task gone);  // The game's process has ended. `gone` may destroy this object.

 private:
  struct PendingRequest {
    explicit PendingRequest(Scheduler& scheduler) : timeout(scheduler) {}
    Timer timeout;
    Answered answered;
  };

  void take(const Json& frame);
  void take_status(const Json& frame);
  void take_result(const Json& frame);
  void take_event(const Json& frame);
  void became_ready(const Json& status);
  void poll_players();
  void answer(const std::string& request_id, const wire::Reply& reply);
  void went_offline();
  void await_ready();
  void report() { context_.slots.report(id_, game_status_); }

  const Context& context_;
  const wire::LaunchId id_;
  const RunRecord run_;
  const bool is_adopted_;
  Slots::GameStatus game_status_;
  std::unique_ptr<MessageSocket> plugin_;
  std::optional<PluginAdapter> agent_;
  wire::ByName<PendingRequest> requests_;
  int64_t last_request_id_ = 0;
  Time empty_since_ = kNever;
  Timer start_timeout_{context_.scheduler};
  Timer quit_timeout_{context_.scheduler};
  Timer polling_{context_.scheduler};
  Timer socket_drain_{context_.scheduler};
  Task gone_;
};

}  // namespace fleet::node::ankor
