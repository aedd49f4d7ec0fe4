#include "sdk/call.h"

#include "session/refusals.h"

namespace fleet::sdk {

using session::Lists;

Result<std::shared_ptr<Watcher>> Call::watch() const {
  return read([this](const Server& server) { return watchers_.add(server.view()); });
}

Result<wire::List> Call::list(std::string_view name) const {
  Result<wire::List> found;
  access_([&](Server& server) { found = server.list(name); });  // A step, since it may leave a hint.
  return found;
}

session::TrackedPlayers Call::players() const {
  session::TrackedPlayers tracked;
  access_([&](Server& server) { tracked = server.tracked_players(); });  // This may leave a hint too.
  return tracked;
}

Result<> Call::beat(Beat game) const {
  return write([&](Server& server) {
    if (game.is_ready && !server.has_said_ready()) server.ready();
    if (game.is_healthy) server.health_ping();
  });
}

Result<Task> Call::shutdown() const {
  if (const Result<> told = write(&Server::shutdown); !told) return told.error();
  return Task([&access = access_] { access(&Server::shutdown_answered); });
}

Result<session::Counter> Call::update_counter(const std::string& name, const session::CounterPatch& patch) const {
  return write<session::Counter>([&](Server& server) {
    const Result<> patched = server.patch_counter(name, patch);
    return patched ? server.counter(name) : patched.error();
  });
}

Result<wire::List> Call::update_list(const std::string& name, session::ListPatch given,
                                     const wire::Values& mask) const {
  return write<wire::List>(&Server::change_list, name, [&](Lists& lists) -> Result<> {
    session::ListPatch patch = mask.empty() ? given : session::ListPatch();
    for (const std::string& path : mask) {
      if (path == "capacity") {
        patch.capacity = given.capacity.value_or(0);
      } else if (path == "values") {
        if (!patch.values) patch.values = std::move(given.values).value_or(wire::Values());
      } else if (path != "name") {
        return session::refused("invalid argument. The update mask may name capacity, values and name, but not ", path);
      }
    }
    return lists.update(name, patch);
  });
}

Result<wire::List> Call::add_to_list(const std::string& name, const std::string& value) const {
  return write<wire::List>(&Server::change_list, name, [&](Lists& lists) { return lists.add(name, value); });
}

Result<wire::List> Call::remove_from_list(const std::string& name, const std::string& value) const {
  return write<wire::List>(&Server::change_list, name, [&](Lists& lists) { return lists.remove(name, value); });
}

Error Call::refuse_write(const Error& unreadable) const {
  return write([&](Server&) { return Result<>(unreadable); }).error();
}

}  // namespace fleet::sdk
