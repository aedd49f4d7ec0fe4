#pragma once

#include "sdk/watchers.h"
#include "session/server.h"

namespace fleet::sdk {

// Calls that a stock SDK can make, and that change nothing here.
enum class Inert : uint8_t { reserve, player_tracking, lists };

// One call from the game, whatever carried it. Each method is one step of the server.
//
// An error's code is `not_found`, `stale`, `full`, or something else for bad input.
class Call {
 public:
  // `is_stale`: the process that sent this has ended since. It is asked under the server's lock.
  Call(const session::Access& access, Watchers& watchers, std::function<bool()> is_stale)
      : access_(access), watchers_(watchers), is_stale_(std::move(is_stale)) {}

  session::SharedView game_server() const;
  Result<std::shared_ptr<Watcher>> watch() const;
  Result<session::Counter> counter(std::string_view name) const;
  std::vector<session::Session> sessions() const;
  std::vector<session::Backfill> backfills() const;
  std::vector<session::Hold> holds() const;
  Result<session::Hold> hold(const ReservationId& id) const;
  void read_inert(Inert what) const;

  // These write. Any of them makes the game integrated, even if it is refused, unless it is stale.
  Result<> health() const;
  Result<> ready() const;
  Result<> allocate() const;
  Result<Task> shutdown() const;  // Run the task once the answer has been sent: the game is not stopped before.
  Result<session::Counter> update_counter(const std::string& name, const session::CounterPatch& patch) const;
  Result<> set_label(const std::string& key, const std::string& value) const;
  Result<> set_annotation(const std::string& key, const std::string& value) const;
  Result<> end_session(const AllocationId& id) const;
  Result<> publish_joinable(const wire::Joinable& record) const;
  Result<> withdraw_joinable(const AllocationId& session) const;
  Result<> write_inert(Inert what) const;
  Error refuse_write(const Error& unreadable) const;

 private:
  template <typename Look>
  auto read(const Look& look) const;
  Result<> write(const std::function<Result<>(session::Server&)>& change) const;
  Result<> tell(const session::Server::Event& event) const;  // A write that cannot be refused.

  const session::Access& access_;
  Watchers& watchers_;
  std::function<bool()> is_stale_;
};

}  // namespace fleet::sdk
