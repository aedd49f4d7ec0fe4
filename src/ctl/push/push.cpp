#include "ctl/push/push.h"

#include <atomic>
#include <mutex>

#include "base/text.h"
#include "chunks/chunk_table.h"
#include "net/sha256.h"

namespace fleet::ctl {

namespace {

using chunks::Chunk;
using chunks::ChunkTable;
using chunks::FilesClient;
using chunks::Manifest;
using Uses = std::vector<const ChunkTable::Use*>;

bool has_no_place(const Chunk& chunk) { return chunk.place.size == 0; }

// A pack ends where its content says, as a chunk does. So a push that is begun again makes the packs that it made
// before, and finds them stored, even if some file has changed meanwhile.
std::vector<Uses> share_into_packs(const Uses& missing) {
  constexpr size_t kLeastBytes = 1 << 20;
  constexpr size_t kMostBytes = 4 << 20;
  constexpr size_t kFrameBytes = 32;  // The most that compression adds to a small chunk.
  std::vector<Uses> packs;
  size_t bytes = 0;
  for (const ChunkTable::Use* use : missing) {
    if (bytes == 0) packs.emplace_back();
    packs.back().push_back(use);
    bytes += use->chunk->size + kFrameBytes;
    if (bytes >= kMostBytes || (bytes >= kLeastBytes && use->chunk->hash.front() % 32 == 0)) bytes = 0;
  }
  return packs;
}

// One try, within one generation of the store.
class Push {
 public:
  Push(const FilesClient::Settings& settings, LocalFolder& folder, const Json& begun)
      : settings_(settings),
        folder_(folder),
        path_("pushes/" + percent_encode(begun["pushId"].text())),
        generation_(begun["generation"].integer()),
        builds_(begun["builds"].items()) {
    for (const auto& [name, size] : begun["blobs"].members()) stored_[name] = size.integer();
    for (chunks::Entry& entry : folder.manifest.entries) {
      for (Chunk& chunk : entry.chunks) chunk.place = {};
    }
  }

  Result<int64_t> run(const LocalFolder::OnProgress& on_progress) {
    const Result<std::string> index = is_stored_whole() ? builds_.front()["index"].text() : send(on_progress);
    const Result<> unchanged = index ? folder_.check_unchanged() : index.error();
    const Json build{{"id", id_}, {"index", index ? *index : ""}, {"bytes", folder_.manifest.size()}};
    const auto finished = unchanged ? client_.call("POST", path_ + "/finish", build) : unchanged.error();
    if (finished) return sent_bytes_.load();
    // After any other failure its blobs stay for a while, so that it can go on.
    if (finished.error().code == "files_full") std::ignore = client_.call("DELETE", path_);
    return finished.error();
  }

 private:
  bool is_stored_whole() {
    if (builds_.empty() || builds_.front()["id"] != id_) return false;
    const auto index = client_.read_index(builds_.front()["index"].text());
    const auto is_stored = [this](const std::string& blob) { return stored_.contains(blob); };
    return index && std::ranges::all_of(index->packs, is_stored) && std::ranges::all_of(index->manifest, is_stored);
  }

  Result<std::string> send(const LocalFolder::OnProgress& on_progress) {
    const ChunkTable table(folder_.manifest, has_no_place);
    borrow_from_earlier_builds(table);
    if (const Result<> sent = send_packs(table, on_progress); !sent) return sent.error();

    const std::string manifest = encode(folder_.manifest);
    if (manifest.size() > Manifest::kMaxBytes) {
      return Error{cat("its list of files takes over ", Manifest::kMaxBytes >> 20, " MiB")};
    }
    for (size_t offset = 0; offset < manifest.size(); offset += Manifest::kPartBytes) {
      std::string part;
      chunks::compress_onto(part, std::string_view(manifest).substr(offset, Manifest::kPartBytes));
      Result<std::string> name = store(client_, part);
      if (!name) return name;
      index_.manifest.push_back(*name);
    }
    return store(client_, to_json(index_).dump());
  }

  // The last used first, for as long as reading their manifests is cheap beside what is left to send.
  void borrow_from_earlier_builds(const ChunkTable& table) {
    constexpr int64_t kAlwaysCheapBytes = 1 << 20;
    int64_t read_bytes = 0;
    for (const Json& build : builds_) {
      const int64_t left_bytes = bytes_in(table.firsts(has_no_place));
      const auto index = left_bytes > 0 ? client_.read_index(build["index"].text()) : Error();
      if (!index) continue;
      for (const std::string& part : index->manifest) read_bytes += stored_size(part);
      if (read_bytes > kAlwaysCheapBytes + (left_bytes / 10)) return;
      if (const auto theirs = client_.read_manifest(build["id"].text(), *index)) borrow(table, *theirs, index->packs);
    }
  }

  // A pack stays for as long as any build needs one chunk of it. So none is borrowed for less than a quarter of its
  // bytes, and a build never holds more than four times its own size.
  void borrow(const ChunkTable& table, const Manifest& theirs, const std::vector<std::string>& packs) {
    constexpr int64_t kMostWaste = 4;
    std::vector<std::vector<const Chunk*>> useful(packs.size());
    for (const chunks::Entry& entry : theirs.entries) {
      for (const Chunk& chunk : entry.chunks) {
        const auto uses = table.find(chunk.hash);
        if (!uses.empty() && has_no_place(*uses.front().chunk)) useful[chunk.place.pack].push_back(&chunk);
      }
    }
    for (size_t pack = 0; pack < packs.size(); ++pack) {
      std::vector<const Chunk*>& found = useful[pack];
      std::ranges::sort(found, {}, &Chunk::hash);
      found.erase(std::ranges::unique(found, {}, &Chunk::hash).begin(), found.end());
      int64_t bytes = 0;
      for (const Chunk* chunk : found) bytes += chunk->place.size;
      if (!stored_.contains(packs[pack]) || bytes * kMostWaste < stored_size(packs[pack])) continue;
      const auto number = static_cast<uint32_t>(index_.packs.size());
      index_.packs.push_back(packs[pack]);
      for (const Chunk* chunk : found) place(table, *chunk, {number, chunk->place.offset, chunk->place.size});
    }
  }

  Result<> send_packs(const ChunkTable& table, const LocalFolder::OnProgress& on_progress) {
    const Uses missing = table.firsts(has_no_place);
    const std::vector<Uses> packs = share_into_packs(missing);
    const size_t first = index_.packs.size();
    index_.packs.resize(first + packs.size());
    if (index_.packs.size() > wire::kMaxBlobsInABuild) {
      return Error{cat("the build would take more than ", wire::kMaxBlobsInABuild, " packs")};
    }
    const int64_t total = bytes_in(missing);
    int64_t done = 0;
    std::mutex mutex;
    return in_parallel(settings_, packs.size(), [&](FilesClient& client, size_t job) -> Result<> {
      std::string pack;
      pack.reserve(bytes_in(packs[job]) + chunks::kMaxChunkBytes);
      for (const ChunkTable::Use* use : packs[job]) {
        const auto bytes = folder_.read_again(*use->entry, use->offset, *use->chunk);
        if (!bytes) return bytes.error();
        const auto offset = static_cast<uint32_t>(pack.size());
        chunks::compress_onto(pack, *bytes);
        place(table, *use->chunk,
              {static_cast<uint32_t>(first + job), offset, static_cast<uint32_t>(pack.size()) - offset});
      }
      const auto name = store(client, pack);
      if (!name) return name.error();
      index_.packs[first + job] = *name;
      const std::scoped_lock lock(mutex);
      on_progress(done += bytes_in(packs[job]), total);
      return {};
    });
  }

  Result<std::string> store(FilesClient& client, std::string_view bytes) {
    const std::string hash = net::sha256_hex(bytes);
    std::string name = wire::blob_name(generation_, hash);
    if (stored_size(name) == std::ssize(bytes)) return name;
    const auto announced = client.call("POST", path_ + "/blobs", {{"sha256", hash}, {"size", bytes.size()}});
    if (!announced) return announced.error();
    const Json& upload = (*announced)["upload"];
    const Result<> put =
        upload.is_null() ? client.put(cat(path_, "/blobs/", hash), bytes) : client.put_to_bucket(upload, bytes);
    if (!put) return put.error();
    sent_bytes_ += std::ssize(bytes);
    return name;
  }

  static void place(const ChunkTable& table, const Chunk& chunk, chunks::Place where) {
    for (const ChunkTable::Use& use : table.find(chunk.hash)) use.chunk->place = where;
  }

  static int64_t bytes_in(const Uses& uses) {
    int64_t sum = 0;
    for (const ChunkTable::Use* use : uses) sum += use->chunk->size;
    return sum;
  }

  int64_t stored_size(const std::string& blob) const { return stored_.contains(blob) ? stored_.at(blob) : 0; }

  const FilesClient::Settings& settings_;
  FilesClient client_{settings_};
  LocalFolder& folder_;
  const std::string id_ = folder_.manifest.id();
  const std::string path_;
  const int64_t generation_;
  const Json::Array builds_;
  std::map<std::string, int64_t> stored_;
  wire::BuildIndex index_;
  std::atomic<int64_t> sent_bytes_ = 0;
};

}  // namespace

// One that was paused for so long that a sweep has begun knows nothing any more, and begins again.
Result<int64_t> push(const FilesClient::Settings& settings, LocalFolder& folder,
                     const LocalFolder::OnProgress& on_progress) {
  constexpr int kMaxTries = 3;
  for (int tries = 1;; ++tries) {
    Result<Json> begun = FilesClient(settings).call("POST", "pushes", {{"id", folder.manifest.id()}});
    if (!begun) return begun.error();
    Push one(settings, folder, std::exchange(*begun, {}));
    Result<int64_t> sent = one.run(on_progress);
    if (sent || sent.error().code != "push_expired" || tries == kMaxTries) return sent;
  }
}

}  // namespace fleet::ctl
