#include "node/ankor/uploads/event_journal.h"

#include "io/log.h"

namespace fleet::node::ankor {

EventJournal::EventJournal(io::Loop& main, const std::string& path, std::set<wire::LaunchId> live, Events events)
    : main_(main),
      events_(std::move(events)),
      log_(worker_.started() ? EventLog::open(path) : worker_.started().error()) {
  if (!log_) {
    problem_ =
        cat("cannot keep events: ", log_.error().message, ". Mend that, or move ", path, " away, and restart the node");
    log::error(problem_);
    return;
  }
  for (const auto& [id, stream] : log_->streams()) {
    if (live.contains(id)) streams_[id].position = {stream.stored, stream.stored};
  }
  poster_.emplace(worker_.loop(), *log_, std::move(live),
                  [this](const Json& backlog) { main_.post([this, backlog] { events_.backlog(backlog); }); });
}

void EventJournal::post_to(std::optional<EventPoster::Target> target) {
  if (poster_) worker_.loop().post([this, target = std::move(target)] { poster_->post_to(target); });
}

std::optional<Journal::Position> EventJournal::position(const wire::LaunchId& id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? std::nullopt : std::optional(found->second.position);
}

void EventJournal::append(const wire::LaunchId& id, int64_t seq, std::string event) {
  Stream& stream = streams_.try_emplace(id, Stream{{seq, seq}}).first->second;
  ++stream.position.taken;
  stream.position.unstored_bytes += event.size();
  stream.unstored.push_back(std::move(event));
  if (!retry_.armed()) write(id);
}

void EventJournal::close(const wire::LaunchId& id) {
  streams_[id].is_closed = true;
  write(id);
}

// One write at a time for each launch, with all that has come by then.
void EventJournal::write(const wire::LaunchId& id) {
  Stream& stream = streams_.at(id);
  if (stream.is_writing) return;
  if (stream.is_closed && (stream.unstored.empty() || !poster_)) {
    if (poster_) worker_.loop().post([this, id] { poster_->ended(id); });
    streams_.erase(id);
    return;
  }
  if (stream.unstored.empty() || !poster_) return;
  stream.is_writing = true;
  if (writes_++ == 0) watch_disk();
  worker_.loop().post([this, id, first = stream.position.stored, events = stream.unstored] {
    main_.post(
        [this, id, count = events.size(), outcome = log_->append(id, first, events)] { written(id, count, outcome); });
    poster_->stored(id);
  });
}

void EventJournal::written(const wire::LaunchId& id, size_t count, const Result<>& outcome) {
  Stream& stream = streams_.at(id);
  stream.is_writing = false;
  --writes_;
  watchdog_.cancel();
  if (writes_ > 0) watch_disk();
  if (!outcome) {
    retry_.after(1s, [this] {
      for (auto one = streams_.begin(); one != streams_.end();) write(wire::LaunchId((one++)->first));
    });
    return set_problem(outcome.error().message);
  }
  if (!retry_.armed()) set_problem("");
  const auto stored = stream.unstored.begin() + static_cast<ptrdiff_t>(count);
  std::for_each(stream.unstored.begin(), stored,
                [&](const std::string& event) { stream.position.unstored_bytes -= event.size(); });
  stream.unstored.erase(stream.unstored.begin(), stored);
  stream.position.stored += static_cast<int64_t>(count);
  events_.stored(id);
  write(id);
}

void EventJournal::watch_disk() {
  watchdog_.after(kDiskTimeout, [this] { set_problem("the disk has not taken a write of events in 10 s"); });
}

void EventJournal::set_problem(const std::string& problem) {
  if (problem == problem_) return;
  problem_ = problem;
  if (problem.empty()) {
    log::info("events are being stored again");
  } else {
    log::error(problem);
  }
  events_.problem_changed();
}

}  // namespace fleet::node::ankor
