#include "service/files/evidence.h"

#include "base/text.h"
#include "chunks/chunk.h"
#include "io/process.h"
#include "net/sha256.h"
#include "service/files/evidence_census.h"
#include "wire/evidence.h"

namespace fleet::files {

namespace {

std::string evidence_folder(const std::string& app) { return cat("v1/", app, "/evidence/"); }

}  // namespace

std::string Evidence::File::path_of(int64_t part) const {
  return cat(evidence_folder(app), net::sha256_hex(cat(percent_encode(server), "/", id)), ".", kind, ".", part);
}

Evidence::Evidence(service::Context& context, Catalog& catalog, const Storage::Open& storage)
    : context_(context),
      catalog_(catalog),
      transfers_(context.scheduler, storage),
      sweeps_(context.scheduler, storage) {
  if (storage) timer_.after(1s, [this] { sweep_all(); });
}

void Evidence::write(const File& file, int64_t part, std::string_view bytes, const Done<>& done) {
  if (writes_ == kMaxWrites) return done(Error{"too many logs and cores are being stored", "rate_limited"});
  ++writes_;
  const auto store = [path = file.path_of(part), bytes](Storage& storage) -> Result<int64_t> {
    std::string frame;
    chunks::compress_onto(frame, bytes);
    const Result<> written = storage.write(path, frame);
    return written ? Result<int64_t>(std::ssize(frame)) : written.error();
  };
  transfers_.run(store, [this, app = file.app, done](const Result<int64_t>& size) {
    --writes_;
    if (!size) return done(size.error());
    apps_[app].unswept_bytes += std::max(*size, EvidenceCensus::kLeastPartBytes);
    sweep_if_full(app);
    done({});
  });
}

void Evidence::read(const File& file, int64_t part, const Done<std::string>& done) {
  const auto load = [path = file.path_of(part)](Storage& storage) -> Result<std::string> {
    auto frame = storage.read(path, 0, 2 * wire::kEvidencePartBytes);
    if (!frame) return frame;
    auto bytes = chunks::decompress(*frame, wire::kEvidencePartBytes);
    return bytes ? Result<std::string>(std::move(*bytes)) : Error{"it is damaged in Discovery's files", "blob_damaged"};
  };
  transfers_.run(load, done);
}

void Evidence::sweep_all() {
  for (const auto& [app, policy] : catalog_.policies()) sweep(app);
  timer_.after(kSweepPeriod, [this] { sweep_all(); });
}

// So each instance lets an app pass its quota by a tenth.
void Evidence::sweep_if_full(const std::string& app) {
  if (apps_[app].unswept_bytes > catalog_.policy(app).evidence_bytes / 10) sweep(app);
}

void Evidence::sweep(const std::string& app) {
  if (apps_[app].is_being_swept) return;
  apps_[app] = {.is_being_swept = true};
  const auto remove = [folder = evidence_folder(app), oldest = io::wall_clock() - context_.store.retention().age,
                       quota = catalog_.policy(app).evidence_bytes, stop = stop_.get_token()](Storage& storage) {
    EvidenceCensus census;
    Result<> outcome = storage.list(folder, "", [&](const Storage::Listed& part) { census.add(part); });
    for (const std::string& name : census.to_remove(oldest, quota)) {
      if (outcome && !stop.stop_requested()) outcome = storage.remove(folder + name);
    }
    return outcome;
  };
  sweeps_.run(remove, [this, app](const Result<>& swept) {
    apps_[app].is_being_swept = false;
    if (!swept) context_.note({Level::warn, cat(app, ": cannot remove old logs and cores: ", swept.error().message)});
    sweep_if_full(app);
  });
}

}  // namespace fleet::files
