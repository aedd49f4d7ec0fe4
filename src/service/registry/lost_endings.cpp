#include "service/registry/lost_endings.h"

#include "service/registry/history_recorder.h"

namespace fleet::service {

LostEndings::LostEndings(Context& context) : context_(context) {
  context.store.on_available([this] {
    if (checked_era_ != context_.store.era()) begin();
  });
}

// If the store goes away meanwhile, it begins again when that returns.
void LostEndings::begin() {
  checking_ = std::make_shared<bool>();
  pause_.cancel();
  apps_.clear();
  for (const auto& [app, index] : context_.fleets.all()) apps_.push_back(app);
  scan(store::kLastSeq);
}

void LostEndings::scan(store::Seq before) {
  if (apps_.empty()) {
    checked_era_ = context_.store.era();
    return;
  }
  context_.store.scan(
      {.app = apps_.front(), .tag = match_tags::outcome("running"), .before = before, .of_groups = true},
      [this, check = std::weak_ptr(checking_)](const Result<store::ScanResult>& scan_result) {
        if (scan_result && !check.expired()) take(*scan_result);
      });
}

// The entries that end those of these matches which no server accounts for.
std::vector<store::Entry> LostEndings::endings_for(const store::ScanResult& running) {
  const std::string& app = apps_.front();
  std::vector<store::Entry> endings;
  HistoryRecorder recorder(app, context_.now(), endings);
  for (const store::ScanRow& match : running.found) {
    for (const std::string& text : match.texts) recorder.lose_if_stray(text, context_.fleets[app]);
  }
  return endings;
}

// The index may be behind the scan, so the matches are judged again once our copy has caught up. A true end that is on
// its way gets to the store during the pause, and the store then leaves ours out.
void LostEndings::take(const store::ScanResult& running) {
  constexpr Millis kTimeForTrueEnds = 2s;
  if (endings_for(running).empty()) return go_on(running);
  pause_.after(kTimeForTrueEnds, [this, running] {
    context_.store.sync([this, running, check = std::weak_ptr(checking_)](bool is_available) {
      if (!is_available || check.expired()) return;
      context_.store.commit({.entries = endings_for(running)}, [this, running, check](Outcome outcome) {
        if (outcome == Outcome::committed && !check.expired()) go_on(running);
      });
    });
  });
}

void LostEndings::go_on(const store::ScanResult& scan_result) {
  if (scan_result.has_more) return scan(scan_result.found.back().seq);
  apps_.pop_front();
  scan(store::kLastSeq);
}

}  // namespace fleet::service
