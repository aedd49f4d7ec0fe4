#include "node/logs.h"

#include <algorithm>

#include "io/folder.h"
#include "io/log.h"
#include "node/agent_command.h"

namespace fleet::node {

namespace {

constexpr size_t kHistoryBytes = 512 << 10;
constexpr Millis kIndexPeriod = 30s;

Json server_source(const std::string& id) { return {{"kind", "server"}, {"allocation_id", id}}; }
std::string id_in(const std::string& folder_name) { return folder_name.substr(0, folder_name.find('.')); }

}  // namespace

Logs::Followed::Followed(io::Loop& loop, discovery::Dialler& link, Json source, process::LaunchFolder folder)
    : feed(loop, link, std::move(source)), tail(std::move(folder), kHistoryBytes) {}

Logs::Logs(io::Loop& loop, discovery::Dialler& link, Bin& bin, const State& state, std::string state_dir)
    : loop_(loop),
      link_(link),
      bin_(bin),
      state_(state),
      state_dir_(std::move(state_dir)),
      own_(loop, link, Json{{"kind", "agent"}}),
      reading_(loop),
      indexing_(loop) {
  log::set_tap([this](Level level, const std::string& line) {
    if (level != Level::debug) loop_.post([this, level, line] { own_.add(line, io::now(), level); });
  });
  launches_changed();
}

Logs::~Logs() { log::set_tap(nullptr); }

void Logs::launches_changed() {
  const auto folder = io::Folder::open(state_dir_ + "/launches");
  auto entries = folder ? folder->list() : folder.error();
  if (!entries) return;
  std::ranges::sort(*entries, {}, [](const io::Entry& entry) {
    return std::pair(entry.facts.stx_mtime.tv_sec, entry.facts.stx_mtime.tv_nsec);
  });
  std::set<std::string> live;
  for (const auto& [slot, tenant] : state_.tenants) live.insert(tenant.id.str());
  running_.clear();
  ended_.clear();
  for (const io::Entry& entry : *entries) {
    if (wire::is_uuid(id_in(entry.name))) (live.contains(id_in(entry.name)) ? running_ : ended_).push_back(entry.name);
  }
  for (; ended_.size() > kKeptEnded; ended_.erase(ended_.begin())) {
    followed_.erase(id_in(ended_.front()));
    bin_.discard(folder->path_of(ended_.front()));
  }
  if (loop_.now() < watched_until_) indexing_.after(kReadPeriod, [this] { send_index(); });
}

std::optional<process::LaunchFolder> Logs::find(const std::string& id) const {
  for (const auto& [slot, tenant] : state_.tenants) {
    if (tenant.id.str() == id) return folder_of(state_dir_, tenant);
  }
  const auto ended = std::ranges::find(ended_, id, id_in);
  if (ended == ended_.end()) return std::nullopt;
  return process::LaunchFolder(cat(state_dir_, "/launches/", *ended));
}

void Logs::watch(const Json& frame) {
  const std::string replay_id = frame["replay_id"].text().substr(0, kMaxIdLength);
  const std::string& id = frame["source"]["allocation_id"].text();
  const bool was_watched = loop_.now() < std::exchange(watched_until_, loop_.now() + wire::kWatchLease);
  if (frame["source"]["kind"] == "agent") {
    own_.watch(replay_id);
  } else if (const auto folder = find(id)) {
    Followed& followed = followed_.try_emplace(id, loop_, link_, server_source(id), *folder).first->second;
    followed.tail.read([&](std::string_view line) { followed.feed.add(line, loop_.now()); });
    followed.feed.watch(replay_id);
    if (!reading_.armed()) reading_.after(kReadPeriod, [this] { read_followed(); });
  }
  if (!was_watched || !replay_id.empty()) send_index();
}

void Logs::end_leases() {
  own_.end_lease();
  followed_.clear();
  watched_until_ = {};
}

void Logs::read_followed() {
  std::erase_if(followed_, [](const auto& entry) { return !entry.second.feed.is_watched(); });
  for (auto& entry : followed_) {
    entry.second.tail.read([&](std::string_view line) { entry.second.feed.add(line, loop_.now()); });
  }
  if (!followed_.empty()) reading_.after(kReadPeriod, [this] { read_followed(); });
}

void Logs::send_index() {
  if (loop_.now() >= watched_until_) return;
  Json sources = Json::array();
  sources.push({{"source", {{"kind", "agent"}}},
                {"line_count", own_.kept_lines()},
                {"last_line_at", nullptr},
                {"ended", false}});
  for (const auto* names : {&running_, &ended_}) {
    for (const std::string& name : *names) {
      size_t lines = 0;
      LogTail(process::LaunchFolder(cat(state_dir_, "/launches/", name)), kHistoryBytes).read([&](std::string_view) {
        ++lines;
      });
      sources.push({{"source", server_source(id_in(name))},
                    {"line_count", std::min(lines, discovery::LogFeed::kKeptLines)},
                    {"last_line_at", nullptr},
                    {"ended", names == &ended_}});
    }
  }
  link_.report({{"type", "log_index"}, {"sources", std::move(sources)}});
  indexing_.after(kIndexPeriod, [this] { send_index(); });
}

}  // namespace fleet::node
