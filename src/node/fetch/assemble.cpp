// Puts a pushed build together, chunk by chunk. Each is checked against its hash, wherever it comes from, so a draft
// needs no journal: what an earlier try has written is simply one more place to look.

#include <fcntl.h>
#include <unistd.h>

#include "chunks/chunk_table.h"
#include "chunks/client/files_client.h"
#include "io/fd.h"
#include "node/fetch/fetch.h"

namespace fleet::node {

namespace {

using chunks::Chunk;
using chunks::ChunkTable;
using chunks::Entry;
using chunks::FilesClient;
using chunks::Manifest;

// A chunk loses its place in the packs once it has been written, and so only those that are missing have one.
bool is_missing(const Chunk& chunk) { return chunk.place.size != 0; }

// Calls `visit` with each chunk of a file and its offset, until that says no.
bool each_chunk(auto& entry, const auto& visit) {
  int64_t offset = 0;
  return std::ranges::all_of(entry.chunks,
                             [&](auto& chunk) { return visit(chunk, std::exchange(offset, offset + chunk.size)); });
}

io::Fd open_file(const std::string& path, int flags) {
  return io::Fd(open(path.c_str(), flags | O_NOFOLLOW | O_CLOEXEC, 0600));
}

class Assembler {
 public:
  Assembler(Manifest manifest, const std::string& draft, Progress& progress)
      : manifest_(std::move(manifest)), draft_(draft), progress_(progress) {}

  Result<> take_what_is_here() {
    Result<> done = make_folders();
    if (done) keep_earlier_try();
    // Only root's files are out of every game's reach, and so can be in two builds at once.
    if (done && geteuid() == 0) done = with_each_other_build(&Assembler::link_equal_files);
    if (done) done = make_files();
    table_.emplace(manifest_, is_missing);
    return done ? with_each_other_build(&Assembler::copy_known_chunks) : done;
  }

  Result<> download_the_rest(const FilesClient::Settings& settings, const std::vector<std::string>& packs) {
    // It is cheaper to take a gap of this size than to ask again.
    constexpr uint32_t kMaxGapBytes = 16 << 10;
    auto missing = table_->firsts(is_missing);
    std::ranges::sort(missing, {}, [](const ChunkTable::Use* use) { return use->chunk->place; });
    std::vector<Range> ranges;
    for (const ChunkTable::Use* use : missing) {
      const chunks::Place& place = use->chunk->place;
      if (ranges.empty() || ranges.back().pack != place.pack || ranges.back().end + kMaxGapBytes < place.offset) {
        ranges.push_back({place.pack, place.offset});
      }
      ranges.back().end = std::max(ranges.back().end, place.offset + place.size);
      ranges.back().chunks.push_back(use->chunk);
    }
    progress_.bytes = 0;
    for (const Range& range : ranges) progress_.total += range.end - range.begin;
    return in_parallel(settings, ranges.size(), [&](FilesClient& client, size_t job) {
      return download_range(client, packs[ranges[job].pack], ranges[job]);
    });
  }

  Result<> make_links() const {
    for (const Entry& entry : manifest_.entries) {
      if (entry.kind != Entry::Kind::link || symlink(entry.target.c_str(), path_of(entry).c_str()) == 0) continue;
      if (errno != EEXIST) return io::system_error("cannot make the link ", printable(entry.path));
    }
    return {};
  }

 private:
  struct Range {
    uint32_t pack = 0;
    uint32_t begin = 0;
    uint32_t end = 0;
    std::vector<const Chunk*> chunks;
  };
  using Taker = Result<> (Assembler::*)(const std::string& files, const Manifest& theirs);

  std::string path_of(const Entry& entry) const { return cat(draft_, kFilesName, "/", entry.path); }

  static Result<> make_folder(const std::string& path) {
    const bool is_made = (mkdir(path.c_str(), 0755) == 0 || errno == EEXIST) && chmod(path.c_str(), 0755) == 0;
    return is_made ? Result<>() : io::system_error("cannot make ", printable(path));
  }

  Result<> make_folders() const {
    Result<> made = make_folder(draft_ + kFilesName);
    for (const Entry& entry : manifest_.entries) {
      if (made && entry.kind == Entry::Kind::folder) made = make_folder(path_of(entry));
    }
    return made;
  }

  void keep_earlier_try() {
    for (Entry& entry : manifest_.entries) {
      const io::Fd file = entry.has_content() ? open_file(path_of(entry), O_RDONLY) : io::Fd();
      if (!file) continue;
      each_chunk(entry, [&](Chunk& chunk, int64_t offset) {
        if (chunk.read_at(file.get(), offset)) chunk.place = {};
        return true;
      });
    }
  }

  // One that cannot be read, or goes meanwhile, only gives less.
  Result<> with_each_other_build(Taker take) {
    constexpr size_t kMaxBuilds = 8;
    std::vector<std::string> builds = builds_beside(draft_, kManifestName);
    builds.resize(std::min(builds.size(), kMaxBuilds));
    for (const std::string& build : builds) {
      const auto read = [&] {
        const auto bytes = io::read_file(build + kManifestName, Manifest::kMaxBytes);
        return bytes ? chunks::read_manifest(*bytes) : bytes.error();
      };
      const Result<Manifest> theirs = read();
      if (Result<> taken = theirs ? (this->*take)(build + kFilesName, *theirs) : Result<>(); !taken) return taken;
    }
    return {};
  }

  // So the two builds share that file's disk and page cache.
  Result<> link_equal_files(const std::string& files, const Manifest& theirs) {
    for (Entry& entry : manifest_.entries) {
      const auto twin = std::ranges::lower_bound(theirs.entries, entry.path, {}, &Entry::path);
      if (entry.chunks.empty() || twin == theirs.entries.end() || twin->path != entry.path ||
          twin->kind != entry.kind || !std::ranges::equal(twin->chunks, entry.chunks, {}, &Chunk::hash, &Chunk::hash) ||
          access(path_of(entry).c_str(), F_OK) == 0) {
        continue;
      }
      const std::string original = cat(files, "/", entry.path);
      const io::Fd file = open_file(original, O_RDONLY);
      const auto is_intact = [&](const Chunk& chunk, int64_t offset) {
        return chunk.read_at(file.get(), offset).has_value();
      };
      if (lseek(file.get(), 0, SEEK_END) == entry.size() && each_chunk(entry, is_intact) &&
          link(original.c_str(), path_of(entry).c_str()) == 0) {
        for (Chunk& chunk : entry.chunks) chunk.place = {};
      }
    }
    return {};
  }

  // It asks for all the room at once, so that the node gives nothing up for a build that will never fit.
  Result<> make_files() {
    int64_t needed = 0;
    for (const Entry& entry : manifest_.entries) {
      struct stat facts{};
      lstat(path_of(entry).c_str(), &facts);
      needed += std::max<int64_t>(in_whole_blocks(entry.size()) - in_whole_blocks(facts.st_size), 0);
    }
    await_room(draft_, needed, progress_);
    for (const Entry& entry : manifest_.entries) {
      if (!entry.has_content() || (!entry.chunks.empty() && std::ranges::none_of(entry.chunks, is_missing))) continue;
      const io::Fd file = open_file(path_of(entry), O_WRONLY | O_CREAT);
      const bool is_made = file && fchmod(file.get(), entry.kind == Entry::Kind::program ? 0755 : 0644) == 0 &&
                           (entry.chunks.empty() || (errno = posix_fallocate(file.get(), 0, entry.size())) == 0);
      if (!is_made) return io::system_error("cannot write ", printable(entry.path));
    }
    return {};
  }

  Result<> copy_known_chunks(const std::string& files, const Manifest& theirs) {
    Result<> written;
    for (const Entry& entry : theirs.entries) {
      const io::Fd file = entry.has_content() ? open_file(cat(files, "/", entry.path), O_RDONLY) : io::Fd();
      each_chunk(entry, [&](const Chunk& chunk, int64_t offset) {
        const auto uses = table_->find(chunk.hash);
        if (uses.empty() || !is_missing(*uses.front().chunk)) return true;
        const auto bytes = chunk.read_at(file.get(), offset);
        if (bytes) written = write(chunk, *bytes);
        if (bytes) uses.front().chunk->place = {};
        return static_cast<bool>(written);
      });
      if (!written) break;
    }
    return written;
  }

  Result<> write(const Chunk& chunk, std::string_view bytes) const {
    for (const ChunkTable::Use& use : table_->find(chunk.hash)) {
      if (use.chunk->size != bytes.size()) return Error{"its manifest is malformed"};
      const io::Fd file = open_file(path_of(*use.entry), O_WRONLY);
      if (!file || lseek(file.get(), use.offset, SEEK_SET) < 0 || !io::write_all(file.get(), bytes)) {
        return io::system_error("cannot write ", printable(use.entry->path));
      }
    }
    return {};
  }

  Result<> download_range(FilesClient& client, const std::string& pack, const Range& range) const {
    const auto frames = client.read_range(pack, range.begin, range.end - range.begin);
    if (!frames) return frames.error();
    for (const Chunk* chunk : range.chunks) {
      const size_t offset = std::min<size_t>(chunk->place.offset - range.begin, frames->size());
      const auto bytes = chunk->unpack(std::string_view(*frames).substr(offset, chunk->place.size));
      if (!bytes) return client.report_damage(pack);
      if (Result<> written = write(*chunk, *bytes); !written) return written;
    }
    return {};
  }

  Manifest manifest_;
  std::optional<ChunkTable> table_;  // Of those that were in no file yet. The first use of each stands for all.
  const std::string& draft_;
  Progress& progress_;
};

}  // namespace

Result<> assemble(const wire::Build& build, const FileSource& source, const std::string& draft, Progress& progress) {
  Pacer pacer(progress);
  FilesClient::Settings settings{source.url, source.token, source.ca_file, "fleet-fetch"};
  settings.moved = [&](int64_t bytes) {
    progress.is_trying_again = false;
    progress.bytes += bytes;
    pacer.pay_for(bytes);
  };
  settings.tries_again = [&](const Error&) { progress.is_trying_again = true; };
  FilesClient client(settings);
  const auto stored = client.call("GET", "builds/" + build.sha256);
  if (!stored && stored.error().code == "not_found") return Error{"Discovery does not have it; push it again"};
  const auto index = stored ? client.read_index((*stored)["index"].text()) : stored.error();
  auto manifest = index ? client.read_manifest(build.sha256, *index) : index.error();
  Result<> done = manifest ? io::replace_file(draft + kManifestName, encode(*manifest)) : manifest.error();
  if (!done) return done;

  Assembler assembler(std::move(*manifest), draft, progress);
  progress.unpacking = true;
  done = assembler.take_what_is_here();
  progress.unpacking = false;
  if (done) done = assembler.download_the_rest(settings, index->packs);
  return done ? assembler.make_links() : done;
}

}  // namespace fleet::node
