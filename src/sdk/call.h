#pragma once

#include "sdk/watchers.h"
#include "session/server.h"

namespace fleet::sdk {

// One call from the game, whatever carried it. Each method is one step of the server. A call that is one method of the
// server goes through read() or write(), and the others have a name here.
//
// How each transport words an error is in status.h.
class Call {
 public:
  // `is_stale`: the process that sent this has ended since. It is asked under the server's lock.
  Call(const session::Access& access, Watchers& watchers, std::function<bool()> is_stale)
      : access_(access), watchers_(watchers), is_stale_(std::move(is_stale)) {}

  template <typename Look, typename... Arguments>
  auto read(Look look, const Arguments&... arguments) const {
    std::decay_t<std::invoke_result_t<Look, const Server&, const Arguments&...>> seen{};
    access_.look([&](const Server& server) { seen = std::invoke(look, server, arguments...); });
    return seen;
  }

  config::Profile profile() const { return read(&Server::profile); }
  Result<std::shared_ptr<Watcher>> watch() const;
  Result<wire::List> list(std::string_view name) const;
  session::TrackedPlayers players() const;

  // Any write makes the game integrated, even if it is refused, unless it is stale.
  template <typename Value = std::monostate, typename Change, typename... Arguments>
  Result<Value> write(Change change, const Arguments&... arguments) const {
    Result<Value> outcome;
    access_([&](Server& server) {
      if (is_stale_()) {
        outcome = Error{"the game process that sent this has ended", "stale"};
        return;
      }
      server.mark_integrated();
      if constexpr (std::is_void_v<std::invoke_result_t<Change, Server&, const Arguments&...>>) {
        std::invoke(change, server, arguments...);
      } else {
        outcome = std::invoke(change, server, arguments...);
      }
    });
    return outcome;
  }

  // For an SDK that tells of its state again and again. A beat that is not healthy counts as a missing one.
  struct Beat {
    bool is_ready;
    bool is_healthy;
  };
  Result<> beat(Beat game) const;
  Result<Task> shutdown() const;  // Run the task once the answer has been sent: the game is not stopped before.
  Result<session::Counter> update_counter(const std::string& name, const session::CounterPatch& patch) const;
  // `mask` names the parts of `given` that apply. Without one, all apply that are there.
  Result<wire::List> update_list(const std::string& name, session::ListPatch given, const wire::Values& mask) const;
  Result<wire::List> add_to_list(const std::string& name, const std::string& value) const;
  Result<wire::List> remove_from_list(const std::string& name, const std::string& value) const;
  Error refuse_write(const Error& unreadable) const;

 private:
  using Server = session::Server;

  const session::Access& access_;
  Watchers& watchers_;
  std::function<bool()> is_stale_;
};

}  // namespace fleet::sdk
