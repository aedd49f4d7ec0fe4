#include "evidence/keeper.h"

#include <unistd.h>

#include "io/file_identity.h"
#include "io/log.h"
#include "io/process.h"
#include "wire/evidence.h"

namespace fleet::evidence {

using artifacts::Artifact;
using artifacts::Spool;

namespace {

constexpr auto kUnseen = "the agent does not start this game, and so cannot see it";
constexpr uint64_t kRoomForNote = 200;

}  // namespace

Keeper::Desk::Desk(Keeper& keeper, io::Loop& loop)
    : log(keeper.setup_.courier.scratch, wire::kMaxKeptLogBytes - kRoomForNote),
      courier(loop, keeper.setup_.courier, keeper.is_match_running_,
              {.filed =
                   [&keeper](const AllocationId& match, const wire::MatchFile& file) {
                     keeper.main_.post([&keeper, match, file] { keeper.host_.filed(match, file); });
                   },
               .emptied = [&keeper] { keeper.main_.post([&keeper] { keeper.check_finished(); }); }}) {}

Keeper::Keeper(io::Loop& main, Setup setup, Host host)
    : main_(main), setup_(std::move(setup)), host_(std::move(host)), deadline_(main) {
  if (access(setup_.courier.spool.c_str(), F_OK) == 0) work([](Desk& desk) { desk.courier.resume(); });
}

Keeper::~Keeper() {
  if (worker_) worker_->stop();
}

void Keeper::work(std::function<void(Desk&)> task) {
  if (!worker_) {
    const auto identity = io::FileIdentity::with_own_group();  // The thread inherits it.
    if (const Result<> started = worker_.emplace().started(); !started) {
      worker_.reset();
      return log::warn("logs and cores are not kept: ", started.error().message);
    }
  }
  worker_->loop().post([this, task = std::move(task)] {
    if (!desk_) desk_.emplace(*this, worker_->loop());
    task(*desk_);
  });
}

void Keeper::game_started(const std::vector<pid_t>& processes) {
  if (running_.empty()) new_lines_ = 0;
  if (setup_.keep.core) cores_.emplace().saw(processes);
}

void Keeper::saw(const std::vector<pid_t>& processes) {
  if (cores_) cores_->saw(processes);
}

void Keeper::line_added() {
  if (++new_lines_ >= kLinesToWrite && !running_.empty()) write_lines();
}

void Keeper::write_lines() {
  const size_t count = std::exchange(new_lines_, 0);
  if (count == 0 || !keeps_logs()) return;
  if (unwritten_bytes_ > kMaxUnwrittenBytes) {
    lost_lines_ += count;
    return;
  }
  std::string text;
  if (lost_lines_ > 0) {
    text = cat("[fleet-agent: the disk was too slow for ", std::exchange(lost_lines_, 0), " lines]\n");
  }
  Time stamped_at;
  std::string stamp;
  host_.visit_last_lines(count, [&](std::string_view line, Time at) {
    if (std::exchange(stamped_at, at) != at) stamp = rfc3339(at);
    text.append(stamp).append(" ").append(printable(line)).append("\n");
  });
  const size_t size = text.size();
  work([this, text = std::move(text)](Desk& desk) {
    desk.log.append(text);
    unwritten_bytes_ -= text.size();
  });
  if (!worker_) return;
  unwritten_bytes_ += size;
  log_end_ += size;
}

// What the game printed before a server's only match is part of that match's log.
void Keeper::follow(const std::vector<const wire::MatchReport*>& news, bool is_wanted) {
  Matches logged;
  uint64_t from = log_end_;
  for (const wire::MatchReport* match : news) {
    if (match->outcome == wire::MatchOutcome::running) {
      if (running_.contains(match->id)) continue;
      if (!running_.empty()) write_lines();
      running_[match->id] = log_end_;
      continue;
    }
    const auto ended = running_.extract(match->id);
    const bool has_crashed = match->outcome == wire::MatchOutcome::crashed;
    if (!ended || !is_wanted) continue;
    if (has_crashed && setup_.keep.core) {
      crash_.matches.push_back(match->id);
      crash_.since = std::min(crash_.since, io::to_wall_clock(match->started_at) - CoreSearch::kClockSlack);
    }
    if (setup_.keep.log == config::KeepLog::always || (has_crashed && setup_.keep.log == config::KeepLog::crash)) {
      logged.push_back(match->id);
      from = std::min(from, ended.mapped());
    }
  }
  if (!logged.empty()) keep_log(logged, from);
  if (!cores_ && !crash_.matches.empty()) {
    work([unseen = std::exchange(crash_, {}).matches](Desk& desk) {
      desk.courier.explain_lack(wire::kKeptCore, unseen, kUnseen);
    });
  }
  is_match_running_ = !running_.empty();
  if (is_match_running_ || news.empty()) return;
  new_lines_ = 0;
  if (worker_) work([](Desk& desk) { desk.log.clear(); });
}

void Keeper::keep_log(const Matches& matches, uint64_t from) {
  write_lines();
  work([this, matches, from](Desk& desk) {
    if (!setup_.starts_game) return desk.courier.explain_lack(wire::kKeptLog, matches, kUnseen);
    const uint64_t first = desk.log.first_whole_line(from);
    const std::string note =
        first == from ? "" : cat("[fleet-agent: the first ", first - from, " bytes are not kept]\n");
    const uint64_t size = note.size() + desk.log.end() - first;
    if (size == 0) return desk.courier.explain_lack(wire::kKeptLog, matches, "the game printed nothing");
    desk.courier.send(wire::kKeptLog, matches, size, [&](Spool& spool, Artifact& artifact) {
      return spool.add(artifact, [&](int fd) { return io::write_all(fd, note) && desk.log.copy(first, fd); });
    });
  });
}

void Keeper::game_stopped(Task done) {
  if (!cores_) return done();
  work([this, search = *std::exchange(cores_, std::nullopt), crash = std::exchange(crash_, {})](Desk& desk) {
    keep_core(desk.courier, search, crash);
  });
  when_spooled(std::move(done));
}

// The kernel wrote the run's cores because we asked it to. Left behind, they would fill the disk, or pass for a match's
// files with all their secrets.
void Keeper::keep_core(Courier& courier, const CoreSearch& search, const Crash& crash) const {
  const std::vector<CoreSearch::Core> cores = search.find();
  const auto core = std::ranges::max_element(cores, {}, [](const auto& one) { return one.file.modified_at(); });
  if (crash.matches.empty()) {
    if (!cores.empty()) log::info("removing a core that belongs to no match");
  } else if (core == cores.end() || core->file.modified_at() < crash.since) {
    courier.explain_lack(wire::kKeptCore, crash.matches, search.why_none());
  } else if (core->is_cut_off || std::cmp_greater(core->file.facts.stx_size, setup_.keep.core_mb << 20)) {
    courier.explain_lack(wire::kKeptCore, crash.matches,
                         cat("it did not fit in keep.coreMb, which is ", setup_.keep.core_mb, ", or on the disk"));
  } else {
    courier.send(wire::kKeptCore, crash.matches, core->file.facts.stx_size,
                 [&](Spool& spool, Artifact& artifact) { return spool.take(core->folder, core->file.name, artifact); });
  }
  for (const CoreSearch::Core& one : cores) unlinkat(one.folder.fd(), one.file.name.c_str(), 0);
}

void Keeper::when_spooled(Task task) {
  if (!worker_) return task();
  work([this, task = std::move(task)](Desk&) { main_.post(task); });
}

void Keeper::finish(Time deadline, Millis patience, Task finished) {
  finished_ = std::move(finished);
  if (!worker_) return give_up();
  deadline_.at(deadline, [this] { give_up(); });
  work([patience](Desk& desk) { desk.courier.hurry(patience); });
}

// The news that the spool is empty may be from before its latest file.
void Keeper::check_finished() {
  if (!finished_) return;
  work([this](Desk& desk) {
    if (desk.courier.is_empty()) main_.post([this] { give_up(); });
  });
}

void Keeper::give_up() {
  deadline_.cancel();
  if (finished_) when_spooled(std::exchange(finished_, nullptr));
}

}  // namespace fleet::evidence
