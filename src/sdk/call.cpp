#include "sdk/call.h"

#include "base/text.h"

namespace fleet::sdk {

namespace {

using session::Server;

constexpr std::array<std::string_view, 3> kInertHints = {
    "Reserve() does nothing here: the server stays in rotation. Call Allocate() to take it for a match.",
    "player tracking does nothing here: report players with the players counter",
    "lists do nothing here, and every one is \"not found\": use a counter or an annotation"};

Result<session::Counter> find_counter(const Server& server, std::string_view name) {
  if (const auto counter = server.ledger().counters().find(name)) return *counter;
  return Error{cat("counter ", name, " not found"), "not_found"};
}

}  // namespace

template <typename Look>
auto Call::read(const Look& look) const {
  std::invoke_result_t<Look, const Server&> seen;
  access_([&](const Server& server) { seen = look(server); });
  return seen;
}

Result<> Call::write(const std::function<Result<>(Server&)>& change) const {
  Result<> outcome;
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

session::SharedView Call::game_server() const {
  return read([](const Server& server) { return server.view(); });
}

Result<std::shared_ptr<Watcher>> Call::watch() const {
  return read([this](const Server& server) { return watchers_.add(server.view()); });
}

Result<session::Counter> Call::counter(std::string_view name) const {
  return read([&](const Server& server) { return find_counter(server, name); });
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

void Call::read_inert(Inert what) const {
  access_([&](Server& server) { server.hint(name_of(what, kInertHints)); });
}

Result<> Call::health() const { return tell(&Server::health_ping); }
Result<> Call::ready() const { return tell(&Server::ready); }
Result<> Call::allocate() const { return tell(&Server::allocate_self); }

Result<Task> Call::shutdown() const {
  if (const Result<> told = tell(&Server::shutdown); !told) return told.error();
  return Task([&access = access_] { access(&Server::shutdown_answered); });
}

Result<session::Counter> Call::update_counter(const std::string& name, const session::CounterPatch& patch) const {
  Result<session::Counter> updated;
  const Result<> patched = write([&](Server& server) {
    Result<> outcome = server.patch_counter(name, patch);
    updated = find_counter(server, name);
    return outcome;
  });
  return patched ? updated : patched.error();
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

Result<> Call::publish_joinable(const wire::Joinable& record) const {
  return tell([&](Server& server) { server.publish_joinable(record); });
}

Result<> Call::withdraw_joinable(const AllocationId& session) const {
  return tell([&](Server& server) { server.withdraw_joinable(session); });
}

Result<> Call::write_inert(Inert what) const {
  return tell([&](Server& server) { server.hint(name_of(what, kInertHints)); });
}

Error Call::refuse_write(const Error& unreadable) const {
  return write([&](Server&) { return unreadable; }).error();
}

}  // namespace fleet::sdk
