#pragma once

#include "io/worker.h"
#include "node/ankor/core/journal.h"
#include "node/ankor/uploads/event_poster.h"

namespace fleet::node::ankor {

// The journal on disk, with a thread of its own for the writing and the posting. Call it from the main loop, where
// its events arrive too.
class EventJournal final : public Journal {
 public:
  static constexpr Millis kDiskTimeout = 10s;

  struct Events {
    std::function<void(const wire::LaunchId&)> stored;
    std::function<void(const Json&)> backlog;
    Task problem_changed;
  };

  EventJournal(io::Loop& main, const std::string& path, std::set<wire::LaunchId> live, Events events);
  ~EventJournal() override { worker_.stop(); }

  std::optional<Position> position(const wire::LaunchId& id) const override;
  void append(const wire::LaunchId& id, int64_t seq, std::string event) override;
  void close(const wire::LaunchId& id) override;

  void post_to(std::optional<EventPoster::Target> target);
  const std::string& problem() const { return problem_; }  // Why events cannot be stored, if they cannot.

 private:
  struct Stream {
    Position position;
    std::vector<std::string> unstored;
    bool is_writing = false;
    bool is_closed = false;
  };

  void write(const wire::LaunchId& id);
  void written(const wire::LaunchId& id, size_t count, const Result<>& outcome);
  void watch_disk();
  void set_problem(const std::string& problem);

  io::Loop& main_;
  const Events events_;
  std::map<wire::LaunchId, Stream> streams_;
  std::string problem_;
  size_t writes_ = 0;
  Timer retry_{main_};
  Timer watchdog_{main_};

  io::Worker worker_;  // All below belongs to it.
  Result<EventLog> log_;
  std::optional<EventPoster> poster_;
};

}  // namespace fleet::node::ankor
