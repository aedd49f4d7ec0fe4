#include "node/builds/kept_files.h"

#include <unistd.h>
#include <filesystem>

#include "artifacts/find.h"
#include "config/section.h"
#include "node/builds/disk_space.h"
#include "process/launch_folder.h"
#include "recycle/reinstall.h"
#include "recycle/remove.h"

namespace fleet::node {

namespace {

using Paths = std::set<std::string>;

std::string record_of(const std::string& copy) { return copy + ".json"; }

Result<Json> read_document(const std::string& path) {
  const auto text = io::read_file(path);
  return text ? Json::parse_envelope(*text) : text.error();
}

std::vector<io::Entry> list_or_none(const std::string& path) {
  const auto folder = io::Folder::open(path);
  auto entries = folder ? folder->list() : folder.error();
  return entries ? std::move(*entries) : std::vector<io::Entry>();
}

void add_use(const io::Folder& parent, const io::Entry& entry, int depth, const std::stop_token& stop, DiskUse& use) {
  constexpr int64_t kStatBlockBytes = 512;
  constexpr uint64_t kLongestFile = uint64_t{1} << 40;  // So that files of holes overflow no sum.
  use.taken += static_cast<int64_t>(entry.facts.stx_blocks) * kStatBlockBytes;
  use.copied += in_whole_blocks(static_cast<int64_t>(std::min<uint64_t>(entry.facts.stx_size, kLongestFile)));
  if (!entry.is_folder() || depth > recycle::Reinstaller::kMaxImageDepth || stop.stop_requested()) return;
  const auto folder = parent.child(entry.name);
  const auto entries = folder ? folder->list() : folder.error();
  if (!entries) return;
  for (const io::Entry& inner : *entries) {
    if (!inner.is_mount_point()) add_use(*folder, inner, depth + 1, stop, use);
  }
}

// `match_paths` is an agent's `artifacts.paths`.
Result<> each_match_file(const io::Folder& root, const Json& match_paths,
                         const decltype(artifacts::Search::found)& visit) {
  const auto patterns = read_json(Json::object().add("paths", match_paths), [](const Field& field) {
    std::vector<std::string> paths;
    config::Section(field).relative_paths("paths", paths);
    return paths;
  });
  if (!patterns || patterns->empty()) return {};  // An agent that refuses its config starts no game.
  const auto never = [](const std::string&, const Error&) { return false; };
  return artifacts::find_files(root, {.patterns = *patterns, .found = visit, .may_pass_over = never});
}

Result<Paths> find_match_files(const io::Folder& root, const Json& match_paths) {
  Paths found;
  const Result<> searched =
      each_match_file(root, match_paths, [&](const io::Folder&, const io::Entry&, const std::string& path) {
        found.insert(path);
        return Result<>();
      });
  if (!searched) return searched.error();
  return found;
}

Result<> remove_except(const io::Folder& folder, const std::string& prefix, const Paths& spared,
                       const std::stop_token& stop) {
  const auto entries = folder.list();
  if (!entries) return entries.error();
  for (const io::Entry& entry : *entries) {
    if (entry.is_mount_point() || spared.contains(prefix + entry.name)) continue;
    const std::string inside = cat(prefix, entry.name, "/");
    const auto next = spared.lower_bound(inside);
    Result<> removed;
    if (next != spared.end() && next->starts_with(inside)) {
      const auto child = recycle::open_writable(folder, entry);
      removed = child ? remove_except(*child, inside, spared, stop) : child.error();
    } else {
      removed = recycle::remove(folder, entry, stop);
    }
    if (!removed) return removed;
  }
  return {};
}

// What a symlink or a mount point leads to is not the node's, and is left alone. It fails if match files are left.
Result<> empty_game_folder(const std::filesystem::path& path, const Json& match_paths, const std::stop_token& stop) {
  const auto parent = io::Folder::open(path.parent_path());
  const auto entry = parent ? parent->find(path.filename()) : parent.error();
  if (!entry) return entry.error().code == "ENOENT" ? Result<>() : entry.error();
  if (!*entry || !(*entry)->is_folder() || (*entry)->is_mount_point()) return {};
  const auto folder = recycle::open_writable(*parent, **entry);
  const auto spared = folder ? find_match_files(*folder, match_paths) : folder.error();
  if (!spared) return spared.error();
  if (Result<> removed = remove_except(*folder, "", *spared, stop); !removed || spared->empty()) return removed;
  return Error{cat("it holds match files that were never spooled, such as ", printable(*spared->begin()))};
}

Result<> clear_copy(const std::string& path, const std::stop_token& stop) {
  const auto record = read_document(record_of(path));
  Result<> emptied = record ? empty_game_folder(path, (*record)["match_files"], stop) : record.error();
  if (emptied && rmdir(path.c_str()) == 0) unlink(record_of(path).c_str());
  std::error_code ignored;
  std::filesystem::remove_all(overlay_folder_of(path), ignored);
  return emptied;
}

Result<> clear_data(const std::filesystem::path& path, const std::stop_token& stop) {
  const auto agent_config = read_document(path.parent_path() / "config.json");
  if (!agent_config && agent_config.error().code != "ENOENT") return agent_config.error();
  const Json root = agent_config ? (*agent_config)["game"]["root"] : Json();
  std::error_code ignored;
  // One with a shared build has no root. One with no build starts in {data}, so a relative root may name it too.
  const bool is_root = root.is_null() || std::filesystem::equivalent(path / root.text(), path, ignored);
  return empty_game_folder(path, is_root ? (*agent_config)["artifacts"]["paths"] : Json(), stop);
}

Result<> clear_launch(const std::filesystem::path& path, const std::stop_token& stop) {
  if (Result<> cleared = clear_data(path / "data", stop); !cleared) return cleared;
  Result<> emptied = empty_game_folder(path, Json(), stop);
  if (emptied) rmdir(path.c_str());
  return emptied;
}

}  // namespace

std::string copy_path(const std::string& state_dir, const std::string& slot) {
  return cat(state_dir, "/slots/", slot, "/game");
}

std::string overlay_folder_of(const std::string& copy) { return copy + ".overlay"; }

Result<> record_copy(const std::string& state_dir, const SlotOccupant& occupant, const Json& agent_config) {
  const std::filesystem::path path = record_of(copy_path(state_dir, occupant.slot));
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  const Json record{{"launch", occupant.id},
                    {"deployment", occupant.role.deployment},
                    {"build", occupant.build},
                    {"match_files", agent_config["artifacts"]["paths"]}};
  return io::replace_file(path, record.dump());
}

wire::LaunchId launch_of_copy(const std::string& state_dir, const std::string& slot) {
  const auto record = read_document(record_of(copy_path(state_dir, slot)));
  return wire::LaunchId(record ? (*record)["launch"].text() : "");
}

std::vector<Kept> find_kept(const std::string& state_dir) {
  std::vector<Kept> found;
  for (const io::Entry& entry : list_or_none(state_dir + "/builds")) {
    const std::string hash = entry.name.substr(0, entry.name.find('.'));
    if (!is_sha256(hash)) continue;
    found.push_back({.kind = hash == entry.name ? Kept::Kind::build : Kept::Kind::part,
                     .path = cat(state_dir, "/builds/", entry.name),
                     .build = hash,
                     .modified_at = entry.modified_at()});
  }
  for (const io::Entry& entry : list_or_none(state_dir + "/slots")) {
    const std::string path = copy_path(state_dir, entry.name);
    const auto record = read_document(record_of(path));
    if (!record || access(path.c_str(), F_OK) != 0) continue;
    found.push_back({.kind = Kept::Kind::copy,
                     .path = path,
                     .build = (*record)["build"].text(),
                     .slot = entry.name,
                     .launch = wire::LaunchId((*record)["launch"].text()),
                     .modified_at = entry.modified_at()});
  }
  for (const io::Entry& entry : list_or_none(state_dir + "/launches")) {
    const process::LaunchFolder folder(cat(state_dir, "/launches/", entry.name));
    if (!entry.is_folder() || !wire::is_uuid(folder.id())) continue;
    const wire::LaunchId id(folder.id());
    const Time at = entry.modified_at();
    found.push_back({.kind = Kept::Kind::launch, .path = folder.path(), .launch = id, .modified_at = at});
    found.push_back({.kind = Kept::Kind::data, .path = folder.path() + "/data", .launch = id, .modified_at = at});
  }
  return found;
}

DiskUse measure(const std::string& path, const std::stop_token& stop) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);  // A build's path may be a symlink.
  const auto parent = io::Folder::open(real.parent_path());
  const auto entry = parent ? parent->find(real.filename()) : parent.error();
  DiskUse use;
  if (!error && entry && *entry) add_use(*parent, **entry, 0, stop, use);
  return use;
}

Result<> keep_others_files_from(const std::string& deployment, const Json& agent_config, const std::string& copy) {
  const auto record = read_document(record_of(copy));
  const auto root = io::Folder::open(copy);
  if (!record || !root || (*record)["deployment"].is_null() || (*record)["deployment"] == deployment) return {};
  return each_match_file(*root, agent_config["artifacts"]["paths"],
                         [](const io::Folder& folder, const io::Entry& file, const std::string&) {
                           return recycle::remove(folder, file, {});
                         });
}

// Whatever stays, the agent's first wipe sees to.
void clear_for_overlay(const std::string& copy, const Json& agent_config, const std::stop_token& stop) {
  std::ignore = empty_game_folder(copy, agent_config["artifacts"]["paths"], stop);
}

Result<> clear_kept(const Kept& kept, const std::stop_token& stop) {
  if (kept.kind == Kept::Kind::copy) return clear_copy(kept.path, stop);
  return kept.kind == Kept::Kind::data ? clear_data(kept.path, stop) : clear_launch(kept.path, stop);
}

}  // namespace fleet::node
