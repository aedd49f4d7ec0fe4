#include "node/logs.h"

#include <algorithm>

#include "io/folder.h"
#include "io/log.h"

namespace fleet::node {

namespace {

constexpr size_t kHistoryBytes = 512 << 10;
constexpr Millis kIndexPeriod = 30s;
constexpr Millis kIndexGap = 1s;
constexpr std::string_view kOwnKey = "agent/";

std::string key_of(const Json& source) {
  const std::string& kind = source["kind"].text();
  if (kind == "agent") return std::string(kOwnKey);
  const std::string& id = source[kind == "server" ? "allocation_id" : "update_id"].text();
  return (kind == "server" || kind == "cs2_update") && wire::is_uuid(id) ? cat(kind, "/", id) : "";
}

Time last_written(const process::LaunchFolder& folder) {
  const auto opened = io::Folder::open(folder.path());
  const auto log = opened ? opened->find("log") : opened.error();
  return log && *log ? (*log)->modified_at() : Time();
}

}  // namespace

Logs::Followed::Followed(Logs& logs, const LogSource& source)
    : feed(logs.loop_, logs.link_.dialler(), source.name, logs.book()), tail(source.folder, kHistoryBytes) {}

Logs::Logs(io::Loop& loop, NodeLink& link, std::string state_dir, FindUpdateLog update_log)
    : loop_(loop),
      link_(link),
      state_dir_(std::move(state_dir)),
      update_log_(std::move(update_log)),
      own_(loop, link.dialler(), Json{{"kind", "agent"}}, book(), kKeptOwnLines) {
  log::set_tap([this](Level level, const std::string& line) {
    if (level != Level::debug) loop_.post([this, level, line] { own_.add(line, io::now(), level); });
  });
}

Logs::~Logs() { log::set_tap(nullptr); }

discovery::LogFeed::Book Logs::book() {
  return [this](size_t bytes) { return link_.outbox().book_log(bytes); };
}

// Finding the sources reads every launch's folder, so a burst of changes shares one search.
void Logs::sources_changed() {
  if (!finding_.armed()) finding_.after(kReadPeriod, [this] { find_sources(); });
}

void Logs::find_sources() {
  finding_.cancel();
  const auto folder = io::Folder::open(state_dir_ + "/launches");
  auto entries = folder ? folder->list() : folder.error();
  if (!entries) return;
  std::ranges::sort(*entries, {}, &io::Entry::modified_at);
  const auto has_ended = [this](const io::Entry& entry) {
    const wire::LaunchId id(process::LaunchFolder(entry.name).id());
    return link_.slots().find(id) == nullptr && !link_.slots().state().finishers.contains(id);
  };
  std::erase_if(*entries,
                [](const io::Entry& entry) { return !wire::is_uuid(process::LaunchFolder(entry.name).id()); });

  sources_.clear();
  if (const auto update = update_log_()) sources_.push_back(*update);
  auto ended = static_cast<size_t>(std::ranges::count_if(*entries, has_ended));
  for (const io::Entry& entry : *entries) {
    if (has_ended(entry) && ended-- > Reuse::kKeptLaunches) continue;
    const process::LaunchFolder launch(folder->path_of(entry.name));
    sources_.push_back({{{"kind", "server"}, {"allocation_id", launch.id()}}, launch, has_ended(entry)});
  }
  indexing_.run_soon();
}

// Null while there is no such source. A feed that is new replays.
discovery::LogFeed* Logs::feed_of(const std::string& key, Lease& lease) {
  if (key == kOwnKey) return &own_;
  if (lease.followed) return &lease.followed->feed;
  const auto source = std::ranges::find(sources_, key, [](const LogSource& one) { return key_of(one.name); });
  if (source == sources_.end()) return nullptr;
  read(lease.followed.emplace(*this, *source));
  return &lease.followed->feed;
}

void Logs::read(Followed& followed) {
  const auto add = [&](std::string_view line) {
    followed.feed.add(link_.slots().redacted(std::string(line)), loop_.now());
  };
  const auto has_ended = [&](const LogSource& one) {
    return one.has_ended && one.folder.path() == followed.tail.folder().path();
  };
  if (std::ranges::any_of(sources_, has_ended)) {
    followed.tail.finish(add);
  } else {
    followed.tail.read(add);
  }
}

void Logs::watch(const Json& frame) {
  constexpr size_t kMaxReplayId = 64;
  const std::string key = key_of(frame["source"]);
  const std::string& replay_id = frame["replay_id"].text();
  const bool starts = !leases_.contains(key);
  if (key.empty() || count_characters(replay_id) > kMaxReplayId || (starts && leases_.size() >= kMaxLeases)) return;

  if (finding_.armed()) find_sources();
  Lease& lease = leases_[key];
  lease.until = loop_.now() + wire::kWatchLease;
  if (discovery::LogFeed* feed = feed_of(key, lease)) feed->watch(replay_id);
  if (starts || !replay_id.empty()) indexing_.run_soon();
  if (!reading_.armed()) reading_.after(kReadPeriod, [this] { follow_leases(); });
}

void Logs::replay_watched() {
  for (auto& [key, lease] : leases_) {
    if (discovery::LogFeed* feed = feed_of(key, lease)) {
      feed->end_lease();
      feed->watch("");
    }
  }
  indexing_.run_soon();
}

void Logs::follow_leases() {
  std::erase_if(leases_, [this](const auto& entry) { return entry.second.until <= loop_.now(); });
  if (!leases_.contains(kOwnKey)) own_.end_lease();
  for (auto& [key, lease] : leases_) {
    if (lease.followed) {
      read(*lease.followed);
    } else if (discovery::LogFeed* feed = key == kOwnKey ? nullptr : feed_of(key, lease)) {
      feed->watch("");
    }
  }
  if (!leases_.empty()) reading_.after(kReadPeriod, [this] { follow_leases(); });
}

void Logs::send_index() {
  if (leases_.empty()) return;
  indexing_.cool_down_for(kIndexGap);
  Json all = Json::array();
  const auto list = [&](const Json& source, size_t lines, std::optional<Time> last_at, bool has_ended) {
    all.push({{"source", source},
              {"line_count", lines},
              {"last_line_at", lines > 0 ? last_at : std::nullopt},
              {"ended", has_ended}});
  };
  list({{"kind", "agent"}}, own_.kept_lines(), own_.last_line_at(), false);
  auto earlier = std::exchange(line_counts_, {});
  for (const LogSource& source : sources_) {
    LineCount& count = line_counts_[source.folder.path()] = earlier[source.folder.path()];
    if (const Time written = last_written(source.folder); written != count.modified_at) {
      count = {written};
      LogTail(source.folder, kHistoryBytes).finish([&](std::string_view) { ++count.lines; });
    }
    list(source.name, std::min(count.lines, discovery::LogFeed::kKeptLines), count.modified_at, source.has_ended);
  }
  link_.outbox().put(Outbox::Lane::lists, "log_index", {{"type", "log_index"}, {"sources", std::move(all)}});
  indexing_.run_by(loop_.now() + kIndexPeriod);
}

}  // namespace fleet::node
