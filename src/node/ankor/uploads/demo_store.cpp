#include "node/ankor/uploads/demo_store.h"

#include <unistd.h>
#include <algorithm>

#include "io/log.h"
#include "io/loop.h"

namespace fleet::node::ankor {

namespace {

constexpr std::string_view kEnding = ".dem";

// From "LAUNCH.SLOT.MATCH", which names a folder of recordings.
DemoStore::Demo origin_of(std::string_view name) {
  auto parts = split(name, '.');
  parts.resize(3);
  return {.slot = std::string(parts[1]), .launch = std::string(parts[0]), .match = std::string(parts[2])};
}

// The protocol takes few characters, and a demo is not to be lost over its name.
std::string fit_name(std::string_view file_name) {
  constexpr size_t kLongestStem = 156;
  std::string stem(file_name.substr(0, std::min(file_name.size() - kEnding.size(), kLongestStem)));
  std::ranges::replace_if(stem, [](const char& c) { return !is_word({&c, 1}, "._-", 1, 1); }, '_');
  return cat(stem.empty() ? "_" : stem, kEnding);
}

std::vector<io::Entry> entries_of(const Result<io::Folder>& folder) {
  auto entries = folder ? folder->list() : folder.error();
  return entries ? std::move(*entries) : std::vector<io::Entry>();
}

}  // namespace

std::string DemoStore::folder_for(const std::string& state_dir, const SlotOccupant& occupant) {
  const std::string& match = occupant.run->match_id;
  return cat(state_dir, "/recordings/", occupant.id, ".", occupant.slot, match.empty() ? "" : ".", match);
}

DemoStore::DemoStore(artifacts::Spool spool, const std::string& state_dir, const std::set<wire::LaunchId>& live,
                     Events events)
    : spool_(std::move(spool)), recordings_(state_dir + "/recordings"), events_(std::move(events)) {
  for (const auto& [id, artifact] : spool_.artifacts()) {
    Demo demo = origin_of(cat(artifact.allocation, ".", artifact.server));
    if (!wire::is_slot_id(demo.slot) || !wire::is_demo_name(artifact.name)) {
      log::warn("passing over the demo ", id, ".data, whose description is damaged");
      continue;
    }
    demo.name = artifact.name;
    demo.size = artifact.size;
    demo.modified_at = artifact.modified_at;
    demo.spooled_as = id;
    finished_[id] = demo.key();
    demos_[demo.key()] = demo;
    events_.changed(demo);
  }
  for (const io::Entry& entry : entries_of(io::Folder::open(recordings_))) {
    if (const wire::LaunchId id(origin_of(entry.name).launch); !live.contains(id)) ended(id);
  }
}

DemoStore::Demo* DemoStore::find(const std::string& key) {
  const auto found = demos_.find(key);
  return found == demos_.end() ? nullptr : &found->second;
}

bool DemoStore::look() {
  const auto root = io::Folder::open(recordings_);
  std::set<std::string> seen;
  std::set<std::string> launches;
  for (const io::Entry& entry : entries_of(root)) {
    const Demo origin = origin_of(entry.name);
    if (!wire::is_uuid(origin.launch) || !wire::is_slot_id(origin.slot)) continue;
    const auto folder = root->child(entry.name);
    if (folder && look_in(*folder, origin, seen) && ended_.contains(origin.launch)) {
      events_.emptied(root->path_of(entry.name));
    } else {
      launches.insert(origin.launch);
    }
  }
  std::erase_if(ended_, [&](const std::string& launch) { return !launches.contains(launch); });
  std::erase_if(recording_, [&](const auto& entry) {
    if (!seen.contains(entry.first)) remove(entry.second, "deleted");
    return !seen.contains(entry.first);
  });
  return !launches.empty();
}

// Returns true if the folder is known to hold no more demos.
bool DemoStore::look_in(const io::Folder& folder, const Demo& origin, std::set<std::string>& seen) {
  const auto entries = folder.list();
  if (!entries) return false;
  size_t left = 0;
  for (const io::Entry& file : *entries) {
    if (file.type() != S_IFREG || !file.name.ends_with(kEnding)) continue;
    const std::string path = folder.path_of(file.name);
    if (++left > kMaxRecordings) continue;
    const auto marker = folder.find(file.name + ".ready");
    const bool is_finished = ended_.contains(origin.launch) || (marker && *marker);
    const auto now = folder.find(file.name);  // Read after the marker, so that the size is final.
    if (!now || !*now) continue;
    const bool is_new = !recording_.contains(path);
    Demo& demo = list(path, file.name, origin);
    if (is_new || is_finished || (*now)->modified_at() >= demo.modified_at + kGrowthPeriod) {
      const bool has_changed = is_new || (*now)->facts.stx_size != demo.size;
      demo.size = (*now)->facts.stx_size;
      demo.modified_at = (*now)->modified_at();
      const bool has_moved = is_finished && finished_.size() < kMaxDemos && finish(folder, file.name, demo);
      if (has_changed || has_moved) events_.changed(demo);
    }
    if (demo.spooled_as.empty()) {
      seen.insert(path);
    } else {
      recording_.erase(path);
      --left;
    }
  }
  return left == 0;
}

DemoStore::Demo& DemoStore::list(const std::string& path, const std::string& file_name, Demo origin) {
  if (const auto known = recording_.find(path); known != recording_.end()) return demos_.at(known->second);
  origin.name = fit_name(file_name);
  for (int number = 2; demos_.contains(origin.key()); ++number) origin.name = fit_name(cat(number, "-", file_name));
  recording_[path] = origin.key();
  return demos_[origin.key()] = origin;
}

Result<> DemoStore::finish(const io::Folder& folder, const std::string& file_name, Demo& demo) {
  artifacts::Artifact artifact{.name = demo.name,
                               .server = ServerId(cat(demo.slot, ".", demo.match)),
                               .allocation = AllocationId(demo.launch),
                               .spooled_at = io::now(),
                               .size = demo.size};
  if (Result<> taken = spool_.take(folder, file_name, artifact); !taken) {
    if (demo.error.empty()) log::warn("cannot keep the demo ", demo.key(), ": ", taken.error().message);
    demo.error = taken.error().message;
    return taken;
  }
  unlinkat(folder.fd(), (file_name + ".ready").c_str(), 0);
  demo.error.clear();
  demo.spooled_as = artifact.id;
  finished_[artifact.id] = demo.key();
  return {};
}

void DemoStore::remove(const std::string& key, std::string_view reason) {
  const auto gone = demos_.extract(key);
  const Demo& demo = gone.mapped();
  if (finished_.erase(demo.spooled_as) > 0) spool_.remove(demo.spooled_as);
  events_.removed(demo, reason);
}

}  // namespace fleet::node::ankor
