#include "sdk/call.h"

#include "session/refusals.h"

namespace fleet::sdk {

using session::Lists;
using session::Server;

template <typename Look>
auto Call::read(const Look& look) const {
  std::invoke_result_t<Look, const Server&> seen{};
  access_.look([&](const Server& server) { seen = look(server); });
  return seen;
}

template <typename Change>
auto Call::write(const Change& change) const {
  std::invoke_result_t<Change, Server&> outcome;
  access_([&](Server& server) {
    if (is_stale_()) {
      outcome = Error{"the game process that sent this has ended", "stale"};
      return;
    }
    server.mark_integrated();
    outcome = change(server);
  });
  return outcome;
}

Result<> Call::tell(const Server::Event& event) const {
  return write([&](Server& server) {
    event(server);
    return Result<>();
  });
}

config::Profile Call::profile() const {
  return read([](const Server& server) { return server.profile(); });
}

session::SharedView Call::game_server() const {
  return read([](const Server& server) { return server.view(); });
}

Result<std::shared_ptr<Watcher>> Call::watch() const {
  return read([this](const Server& server) { return watchers_.add(server.view()); });
}

Result<session::Counter> Call::counter(std::string_view name) const {
  return read([&](const Server& server) { return server.counter(name); });
}

std::vector<session::Session> Call::sessions() const {
  return read([](const Server& server) { return server.ledger().sessions(); });
}

std::vector<session::Backfill> Call::backfills() const {
  return read([](const Server& server) { return server.ledger().backfills(); });
}

std::vector<session::Hold> Call::holds() const {
  return read([](const Server& server) { return server.ledger().holds(); });
}

Result<session::Hold> Call::hold(const ReservationId& id) const {
  return read([&](const Server& server) -> Result<session::Hold> {
    if (const session::Hold* found = server.ledger().find_hold(id)) return *found;
    return Error{"reservation not found", "not_found"};
  });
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

Result<> Call::health() const { return tell(&Server::health_ping); }
Result<> Call::ready() const { return tell(&Server::ready); }
Result<> Call::allocate() const { return tell(&Server::allocate_self); }

Result<Task> Call::shutdown() const {
  if (const Result<> told = tell(&Server::shutdown); !told) return told.error();
  return Task([&access = access_] { access(&Server::shutdown_answered); });
}

Result<session::Counter> Call::update_counter(const std::string& name, const session::CounterPatch& patch) const {
  return write([&](Server& server) {
    const Result<> patched = server.patch_counter(name, patch);
    return patched ? server.counter(name) : patched.error();
  });
}

Result<> Call::set_label(const std::string& key, const std::string& value) const {
  return write([&](Server& server) { return server.set_label(key, value); });
}

Result<> Call::set_annotation(const std::string& key, const std::string& value) const {
  return write([&](Server& server) { return server.set_annotation(key, value); });
}

Result<> Call::end_session(const AllocationId& id) const {
  return tell([&](Server& server) { server.end_session(id); });
}

Result<> Call::set_result(const AllocationId& id, const RawJson& result) const {
  return write([&](Server& server) { return server.set_result(id, result); });
}

Result<> Call::publish_joinable(const wire::Joinable& record) const {
  return tell([&](Server& server) { server.publish_joinable(record); });
}

Result<> Call::withdraw_joinable(const AllocationId& session) const {
  return tell([&](Server& server) { server.withdraw_joinable(session); });
}

Result<> Call::reserve(int64_t seconds) const {
  return tell([&](Server& server) { server.reserve_self(seconds); });
}

Result<bool> Call::connect_player(const std::string& id) const {
  return write([&](Server& server) { return server.connect_player(id); });
}

Result<bool> Call::disconnect_player(const std::string& id) const {
  return write([&](Server& server) { return Result<bool>(server.disconnect_player(id)); });
}

Result<> Call::set_player_capacity(int64_t capacity) const {
  return write([&](Server& server) { return server.set_player_capacity(capacity); });
}

Result<wire::List> Call::change_list(const std::string& name, const std::function<Result<>(Lists&)>& change) const {
  return write([&](Server& server) { return server.change_list(name, change); });
}

Result<wire::List> Call::update_list(const std::string& name, session::ListPatch given,
                                     const wire::Values& mask) const {
  return change_list(name, [&](Lists& lists) -> Result<> {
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
  return change_list(name, [&](Lists& lists) { return lists.add(name, value); });
}

Result<wire::List> Call::remove_from_list(const std::string& name, const std::string& value) const {
  return change_list(name, [&](Lists& lists) { return lists.remove(name, value); });
}

Error Call::refuse_write(const Error& unreadable) const {
  return write([&](Server&) { return Result<>(unreadable); }).error();
}

}  // namespace fleet::sdk
