#include "artifacts/spool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <cstdio>
#include <filesystem>

#include "base/text.h"

namespace fleet::artifacts {

namespace {

constexpr std::string_view kData = ".data";
constexpr std::string_view kDescription = ".json";
constexpr std::string_view kPartial = ".part";
constexpr size_t kIdDigits = 16;

// Anything else in the folder is not ours to touch.
std::optional<int64_t> id_of(std::string_view name, std::string_view ending) {
  if (name.size() <= kIdDigits || name[kIdDigits] != '.' || !name.ends_with(ending)) return std::nullopt;
  return parse_integer(name.substr(0, kIdDigits));
}

}  // namespace

Result<Spool> Spool::open(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return Error{cat("cannot make ", path, ": ", error.message()), io::describe_errno(error.value(), "").code};
  auto folder = io::Folder::open(path);
  if (!folder) return folder.error();
  if (flock(folder->fd(), LOCK_EX | LOCK_NB) != 0) return Error{cat("another agent uses ", path)};
  if (faccessat(folder->fd(), ".", W_OK, AT_EACCESS) != 0) return io::system_error("cannot write to ", path);
  const auto entries = folder->list();
  if (!entries) return entries.error();

  Spool spool(std::move(*folder));
  for (const io::Entry& entry : *entries) {
    if (!id_of(entry.name, kData)) continue;
    if (const Result<> loaded = spool.load(entry); !loaded) return loaded.error();
  }
  // Moves that never happened, and so left their file with the game.
  for (const io::Entry& entry : *entries) {
    const bool orphan = id_of(entry.name, kDescription) && !spool.artifacts_.contains(entry.name.substr(0, kIdDigits));
    if (orphan || id_of(entry.name, kPartial)) unlinkat(spool.folder_.fd(), entry.name.c_str(), 0);
  }
  return spool;
}

Result<> Spool::load(const io::Entry& data) {
  const std::string id = data.name.substr(0, kIdDigits);
  const std::string path = folder_.path_of(cat(id, kDescription));
  const auto text = io::read_file(path);
  const auto parsed = text ? Json::parse(*text) : text.error();
  // A file whose description is lost is still sent, under its name in the spool.
  const Json description = parsed ? *parsed : Json{{"name", data.name}};
  if (description["format"].integer() > kFormat) {
    return Error{cat(path, " was written by a later version of fleet-agent"), "usage"};
  }
  artifacts_[id] = {.id = id,
                    .name = percent_decode(description["name"].text()),
                    .server = ServerId(description["server_id"].text()),
                    .allocation = AllocationId(description["allocation_id"].text()),
                    .spooled_at = Time(Millis(description["spooled_at"].integer())),
                    .size = data.facts.stx_size,
                    .rejected = description["rejected"].is_true(),
                    .modified_at = data.modified_at()};
  bytes_ += data.facts.stx_size;
  last_id_ = std::max(last_id_, parse_integer(id).value_or(0));
  return {};
}

Result<> Spool::write_whole(const std::string& name, const std::function<bool(int fd)>& fill) const {
  const std::string partial = cat(name, kPartial);
  const io::Fd file(openat(folder_.fd(), partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (file && fill(file.get()) && fsync(file.get()) == 0 &&
      renameat(folder_.fd(), partial.c_str(), folder_.fd(), name.c_str()) == 0 && fsync(folder_.fd()) == 0) {
    return {};
  }
  Error error = io::system_error("cannot write ", folder_.path_of(name));
  unlinkat(folder_.fd(), partial.c_str(), 0);
  return error;
}

Result<> Spool::describe(const Artifact& artifact) const {
  // Percent-encoded, since a file's name need not be UTF-8.
  const Json description{{"format", kFormat},
                         {"name", percent_encode(artifact.name)},
                         {"server_id", artifact.server},
                         {"allocation_id", artifact.allocation},
                         {"spooled_at", artifact.spooled_at},
                         {"rejected", artifact.rejected}};
  return write_whole(cat(artifact.id, kDescription),
                     [&](int fd) { return io::write_all(fd, description.dump() + "\n"); });
}

Result<> Spool::register_artifact(Artifact& artifact) {
  last_id_ = std::max(last_id_ + 1, epoch_ms(artifact.spooled_at) * 1000);
  artifact.id = cat(last_id_);
  artifact.id.insert(0, kIdDigits - artifact.id.size(), '0');
  return describe(artifact);
}

Result<> Spool::add(Artifact& artifact, const std::function<bool(int)>& fill) {
  Result<> made = register_artifact(artifact);
  if (made) made = write_whole(cat(artifact.id, kData), fill);
  if (!made) {
    remove(artifact.id);
    return made;
  }
  artifacts_[artifact.id] = artifact;
  bytes_ += artifact.size;
  return {};
}

Result<> Spool::append(const std::string& id, std::string_view bytes, io::Lasts lasts) {
  Artifact& artifact = artifacts_.at(id);
  const std::string data = cat(id, kData);
  const io::Fd file(openat(folder_.fd(), data.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC));
  // The cut removes any part of an append that failed.
  if (!file || ftruncate(file.get(), static_cast<off_t>(artifact.size)) != 0 || !io::write_all(file.get(), bytes) ||
      (lasts == io::Lasts::a_power_cut && fdatasync(file.get()) != 0)) {
    return io::system_error("cannot write ", folder_.path_of(data));
  }
  artifact.size += bytes.size();
  bytes_ += bytes.size();
  return {};
}

void Spool::ignore_bytes_past(const std::string& id, uint64_t size) {
  bytes_ -= std::exchange(artifacts_.at(id).size, size) - size;
}

Result<std::string> Spool::contents(const std::string& id) const {
  auto text = io::read_file(folder_.path_of(cat(id, kData)));
  if (text) text->resize(std::min<uint64_t>(text->size(), artifacts_.at(id).size));
  return text;
}

Result<> Spool::take(const io::Folder& from, const std::string& file_name, Artifact& artifact) {
  if (Result<> described = register_artifact(artifact); !described) return described;

  const std::string data = cat(artifact.id, kData);
  if (renameat(from.fd(), file_name.c_str(), folder_.fd(), data.c_str()) != 0) {
    const io::Fd source(
        errno == EXDEV ? openat(from.fd(), file_name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1);
    Result<> moved = source ? write_whole(data, [&](int fd) { return io::copy_contents(source.get(), fd); })
                            : io::system_error("cannot move ", from.path_of(file_name));
    if (moved && unlinkat(from.fd(), file_name.c_str(), 0) != 0) {
      moved = io::system_error("cannot remove ", from.path_of(file_name));
    }
    if (!moved) {
      remove(artifact.id);
      return moved;
    }
  }
  artifacts_[artifact.id] = artifact;
  bytes_ += artifact.size;
  return {};
}

Result<> Spool::mark_rejected(const std::string& id) {
  Artifact& artifact = artifacts_.at(id);
  artifact.rejected = true;
  return describe(artifact);
}

void Spool::remove(const std::string& id) {
  for (const std::string_view ending : {kData, kDescription}) unlinkat(folder_.fd(), cat(id, ending).c_str(), 0);
  if (const auto gone = artifacts_.extract(id)) bytes_ -= gone.mapped().size;
}

Result<io::Fd> Spool::read(const std::string& id) const {
  const std::string data = cat(id, kData);
  io::Fd file(openat(folder_.fd(), data.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file) return io::system_error("cannot read ", folder_.path_of(data));
  return file;
}

}  // namespace fleet::artifacts
