#pragma once

#include "sdk/watchers.h"
#include "session/server.h"

namespace fleet::sdk {

// One call from the game, whatever carried it. Each method is one step of the server.
//
// How each transport words an error is in status.h.
class Call {
 public:
  // `is_stale`: the process that sent this has ended since. It is asked under the server's lock.
  Call(const session::Access& access, Watchers& watchers, std::function<bool()> is_stale)
      : access_(access), watchers_(watchers), is_stale_(std::move(is_stale)) {}

  config::Profile profile() const;
  session::SharedView game_server() const;
  Result<std::shared_ptr<Watcher>> watch() const;
  Result<session::Counter> counter(std::string_view name) const;
  std::vector<session::Session> sessions() const;
  std::vector<session::Backfill> backfills() const;
  std::vector<session::Hold> holds() const;
  Result<session::Hold> hold(const ReservationId& id) const;
  Result<wire::List> list(std::string_view name) const;
  session::TrackedPlayers players() const;

  // These write. Any of them makes the game integrated, even if it is refused, unless it is stale.
  Result<> health() const;
  Result<> ready() const;
  Result<> allocate() const;
  Result<Task> shutdown() const;  // Run the task once the answer has been sent: the game is not stopped before.
  Result<session::Counter> update_counter(const std::string& name, const session::CounterPatch& patch) const;
  Result<> set_label(const std::string& key, const std::string& value) const;
  Result<> set_annotation(const std::string& key, const std::string& value) const;
  Result<> end_session(const AllocationId& id) const;
  Result<> set_result(const AllocationId& id, const RawJson& result) const;
  Result<> publish_joinable(const wire::Joinable& record) const;
  Result<> withdraw_joinable(const AllocationId& session) const;
  Result<> reserve(int64_t seconds) const;
  Result<bool> connect_player(const std::string& id) const;
  Result<bool> disconnect_player(const std::string& id) const;
  Result<> set_player_capacity(int64_t capacity) const;
  // `mask` names the parts of `given` that apply. Without one, all apply that are there.
  Result<wire::List> update_list(const std::string& name, session::ListPatch given, const wire::Values& mask) const;
  Result<wire::List> add_to_list(const std::string& name, const std::string& value) const;
  Result<wire::List> remove_from_list(const std::string& name, const std::string& value) const;
  Error refuse_write(const Error& unreadable) const;

 private:
  template <typename Look>
  auto read(const Look& look) const;
  template <typename Change>
  auto write(const Change& change) const;
  Result<wire::List> change_list(const std::string& name, const std::function<Result<>(session::Lists&)>& change) const;
  Result<> tell(const session::Server::Event& event) const;  // A write that cannot be refused.

  const session::Access& access_;
  Watchers& watchers_;
  std::function<bool()> is_stale_;
};

}  // namespace fleet::sdk
