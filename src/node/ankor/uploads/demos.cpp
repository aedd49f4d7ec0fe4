#include "node/ankor/uploads/demos.h"

#include <algorithm>

#include "io/log.h"
#include "node/core/addresses.h"

namespace fleet::node::ankor {

Demos::Demos(io::Loop& main, Trash& trash, const std::string& state_dir, const std::set<wire::LaunchId>& live,
             Report report)
    : main_(main), report_(std::move(report)) {
  auto spool = worker_.started() ? artifacts::Spool::open(state_dir + "/demos") : worker_.started().error();
  if (!spool) {
    log::error("demos stay where they are recorded: ", spool.error().message);
    return;
  }
  const auto removed = [this](const Demo& demo, std::string_view reason) {
    retry_policy_.forget(demo.key());
    this->report("demo_removed", demo, {{"reason", reason}});
  };
  store_.emplace(std::move(*spool), state_dir, live,
                 DemoStore::Events{[this](const Demo& demo) { announce(demo); }, removed,
                                   [&trash](const std::string& folder) { trash.discard(folder); }});
  on_worker([this] { look(); });
}

void Demos::on_worker(Task task) {
  if (store_) worker_.loop().post(std::move(task));
}

void Demos::upload_to(const std::optional<DemoUpload>& target, const net::TlsContext& tls) {
  on_worker([this, target, tls] {
    if (target == target_) return;
    target_ = target;
    uploader_.reset();
    if (target) {
      const artifacts::Uploader::Target where{
          .url = *parse_demo_url(target->url), .tls = tls, .limit_mbit = target->limit_mbit, .timeout = kTimeout};
      uploader_.emplace(worker_.loop(), where, games_run_);
    }
    progress_.cancel();
    const std::string interrupted = std::exchange(uploading_, "");
    const bool was_held = !retry_policy_.hold().empty();
    retry_policy_ = {};
    for (const auto& [id, key] : store_->finished()) {
      Demo& demo = *store_->find(key);
      const bool had_failed = !demo.error.empty();
      demo.error.clear();
      if (had_failed || was_held || key == interrupted) announce(demo);
    }
    upload_next();
  });
}

void Demos::set_games_running(bool running) {
  games_run_ = running;
  on_worker([this] {
    if (!looking_.armed()) looking_.after(kLookPeriod, [this] { look(); });
  });
}

void Demos::ended(const wire::LaunchId& id) {
  on_worker([this, id] {
    store_->ended(id);
    look();
  });
}

void Demos::look() {
  const size_t before = store_->finished().size();
  if (store_->look()) looking_.after(kLookPeriod, [this] { look(); });
  if (store_->finished().size() == before) return;
  if (!retry_policy_.hold().empty()) {
    retry_policy_.new_demo();
    announce_all();
  }
  upload_next();
}

void Demos::report(std::string_view type, const Demo& demo, const Json& fields) {
  main_.post([this, frame = Json{{"type", type}, {"slot_id", demo.slot}, {"file_name", demo.name}}.merge(fields)] {
    report_(frame);
  });
}

void Demos::announce(const Demo& demo) {
  const bool is_recording = demo.spooled_as.empty();
  const std::string& error = is_recording || !demo.error.empty() ? demo.error : retry_policy_.hold();
  report("demo", demo,
         {{"size_bytes", demo.size},
          {"modified_at", demo.modified_at},
          {"recording", is_recording},
          {"uploading", demo.key() == uploading_},
          {"upload_error", Json::or_null(wire::as_detail(error))}});
}

void Demos::announce_all() {
  for (const auto& [id, key] : store_->finished()) announce(*store_->find(key));
}

void Demos::upload_next() {
  if (!uploader_ || uploader_->is_busy()) return;
  if (retry_policy_.next_at() > io::now()) return retry_.at(retry_policy_.next_at(), [this] { upload_next(); });
  const auto next = std::ranges::find_if(store_->finished(),
                                         [this](const auto& one) { return !retry_policy_.is_skipped(one.second); });
  if (next == store_->finished().end()) return;

  uploading_ = next->second;
  const Demo& demo = *store_->find(uploading_);
  net::Headers headers = {{"Content-Type", "application/octet-stream"},
                          {std::string(wire::kNodeProtocolHeader), std::string(wire::kNodeProtocolVersion)},
                          {"Ankor-File-Name", demo.name},
                          {"Ankor-Allocation-Id", demo.launch}};
  if (!demo.match.empty()) headers.emplace_back("Ankor-Match-Id", demo.match);
  if (!target_->header_name.empty()) headers.emplace_back(target_->header_name, target_->header_value);
  announce(demo);
  uploader_->send(store_->spool(), store_->spool().artifacts().at(demo.spooled_as), std::move(headers),
                  [this, key = uploading_](const Result<int>& status) { uploaded(key, status); });
  progress_.after(1s, [this, &demo] { report_progress(demo, 0); });
}

void Demos::report_progress(const Demo& demo, uint64_t bytes_before) {
  const uint64_t bytes = uploader_->sent_bytes();
  report("demo_progress", demo, {{"sent_bytes", bytes}, {"bytes_per_second", bytes - bytes_before}});
  progress_.after(1s, [this, &demo, bytes] { report_progress(demo, bytes); });
}

void Demos::uploaded(const std::string& key, const Result<int>& status) {
  progress_.cancel();
  uploading_.clear();
  Demo& demo = *store_->find(key);
  if (!status && status.error().code == "ENOENT") {
    store_->remove(key, "deleted");
  } else if (demo.error = retry_policy_.answered(key, status, io::now()); demo.error.empty()) {
    log::info("uploaded the demo ", key);
    store_->remove(key, "uploaded");
  } else {
    log::warn("cannot upload the demo ", key, ": ", demo.error);
    if (retry_policy_.hold().empty()) {
      announce(demo);
    } else {
      announce_all();
    }
  }
  retry_.after(0ms, [this] { upload_next(); });
}

void Demos::remove(const std::string& slot, const std::string& file, std::function<void(const wire::Reply&)> done) {
  if (!store_) return done(Error{"the node cannot open its demos", "failed"});
  on_worker([this, slot, file, done = std::move(done)] {
    const Result<> removed = remove(cat(slot, "/", file));
    main_.post([=] { done(removed ? wire::Reply(Json{{"slot_id", slot}, {"file_name", file}}) : removed.error()); });
  });
}

Result<> Demos::remove(const std::string& key) {
  const Demo* demo = store_->find(key);
  if (demo == nullptr) return Error{"the slot has no demo of that name", "unknown_demo"};
  if (demo->spooled_as.empty()) return Error{demo->name + " is being recorded", "demo_recording"};
  if (key == uploading_) return Error{demo->name + " is uploading", "demo_uploading"};
  store_->remove(key, "deleted");
  return {};
}

}  // namespace fleet::node::ankor
