// Reading Discovery's files: the builds that were pushed, and their blobs.

#include "base/text.h"
#include "service/api/handlers.h"
#include "service/files/blobs.h"

namespace fleet::api {

namespace {

using files::Storage;

struct BuildList {
  std::vector<BuildAnswer> builds;
  int64_t stored_bytes = 0;
  int64_t quota_bytes = 0;

  static void fields(auto& self, auto& field) {
    field("builds", self.builds)("storedBytes", self.stored_bytes)("quotaBytes", self.quota_bytes);
  }
};

struct ByteRange {
  size_t first = 0;
  size_t end = SIZE_MAX;
};

// Any other form of the header may be ignored.
std::optional<ByteRange> read_range(std::string_view header) {
  const auto first = parse_integer(text_between(header, "bytes=", "-"));
  const auto last = parse_integer(text_between(header, "-", " "));
  if (!first || !last || *last < *first) return std::nullopt;
  return ByteRange{static_cast<size_t>(*first), static_cast<size_t>(*last) + 1};
}

// It answers with the refusal itself, if it gives none.
std::optional<std::string> folder_of_blob(const ApiCall& call) {
  const files::Space space = call.discovery.files.catalog.space(call.app);
  if (!space.id.empty() && wire::generation_of_blob(call.id)) return space.folder(call.app);
  call.answer(Error{"blob not found", "blob_missing"});
  return std::nullopt;
}

// Piece by piece, so that a hundred nodes take little memory, and no turn of the loop is long.
net::HttpResponse::Pieces pieces_of(files::StorageThread& thread, const std::string& path, ByteRange range) {
  const auto read = [&thread, path, range](const std::function<void(std::string)>& give) mutable {
    constexpr size_t kPieceBytes = 128 << 10;
    const size_t size = std::min(kPieceBytes, range.end - range.first);
    const size_t offset = std::exchange(range.first, range.first + size);
    thread.run(
        [path, offset, size](Storage& storage) { return storage.read(path, offset, size); },
        [give, size](Result<std::string> piece) { give(piece && piece->size() == size ? std::move(*piece) : ""); });
  };
  return {range.end - range.first, read};
}

void send_blob(const ApiCall& call, const std::string& path, size_t size) {
  const std::optional<ByteRange> asked = read_range(call.exchange->header("Range"));
  const ByteRange range{asked.value_or(ByteRange()).first, std::min(asked.value_or(ByteRange()).end, size)};
  if (asked && range.first >= size) return call.respond(failure(416, {"the range begins past the blob's end"}));
  net::HttpResponse response{.status = asked ? 206 : 200,
                             .content_type = "application/octet-stream",
                             .pieces = pieces_of(call.discovery.files.reads, path, range)};
  if (asked) response.headers.emplace_back("Content-Range", cat("bytes ", range.first, "-", range.end - 1, "/", size));
  call.respond(std::move(response));
}

void get_blob(const ApiCall& call) {
  const auto folder = folder_of_blob(call);
  if (!folder) return;
  const std::string path = *folder + call.id;
  const auto answer = [call, path](const Result<Storage::Source>& source) {
    if (!source) return call.answer(source.error());
    if (source->url.empty()) return send_blob(call, path, source->size);
    call.respond({.status = 307, .headers = {{"Location", source->url}}});
  };
  call.discovery.files.reads.run([path](Storage& storage) { return storage.find(path); }, answer);
}

// On nobody's word but our own. Once it has gone, the next push of its build sends its chunks again.
void check_blob(const ApiCall& call) {
  const auto folder = folder_of_blob(call);
  if (!folder) return;
  const auto remove_if_damaged = [folder = *folder, name = call.id](Storage& storage) -> Result<bool> {
    const auto bytes = files::read_blob(storage, folder, name);
    if (bytes) return false;
    const Result<> removed = bytes.error().code == "blob_damaged" ? storage.remove(folder + name) : bytes.error();
    return removed ? Result<bool>(true) : removed.error();
  };
  call.discovery.files.reads.run(remove_if_damaged, [call](const Result<bool>& removed) {
    if (!removed) return call.answer(removed.error());
    if (*removed) log::error(call.app, ": the blob ", call.id, " was damaged, and is removed; push its build again");
    call.answer(Only<"removed", bool>{*removed});
  });
}

void list_builds(const ApiCall& call) {
  files::Catalog& catalog = call.discovery.files.catalog;
  call.answer(BuildList{describe_builds(catalog.last_used_first(call.app)), catalog.space(call.app).bytes,
                        catalog.policy(call.app).quota_bytes});
}

void get_build(const ApiCall& call) {
  const files::PushedBuilds& builds = call.discovery.files.catalog.builds(call.app);
  if (!builds.contains(call.id)) return call.answer(service::not_found("build"));
  call.answer(BuildAnswer{call.id, builds.at(call.id)});
}

}  // namespace

std::vector<BuildAnswer> describe_builds(const std::vector<files::NamedBuild>& builds) {
  std::vector<BuildAnswer> all;
  all.reserve(builds.size());
  for (const auto& [id, build] : builds) all.push_back({id, build});
  return all;
}

void add_file_routes(RouteTable& table) {
  table.add("listBuilds", "GET", "/v1/files/builds", may::kDeployOrRead, list_builds)
      .does("The builds that were pushed, the last used first")
      .answers<BuildList>();
  table.add("getBuild", "GET", "/v1/files/builds/{buildId}", may::kFetch, get_build)
      .does("A build that was pushed")
      .answers<BuildAnswer>();
  table.add("getBlob", "GET", "/v1/files/blobs/{blobName}", may::kFetch, get_blob)
      .does("A blob's bytes")
      .responds({.status = 200, .description = "All of them"})
      .responds({.status = 206, .description = "Those of the Range header"})
      .responds({.status = 307, .description = "They are in the bucket, at this Location"})
      .refuses(409, "no_files")
      .refuses(416, "The range begins past its end");
  table.add("checkBlob", "POST", "/v1/files/blobs/{blobName}/check", may::kFetch, check_blob)
      .does("Remove a blob if it is damaged")
      .answers<Only<"removed", bool>>()
      .refuses(409, "no_files");
}

}  // namespace fleet::api
