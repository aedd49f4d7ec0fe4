// What the agent reports. Requests are in link_requests.cpp.

#include "discovery/link.h"

#include <algorithm>

#include "base/text.h"
#include "wire/evidence.h"

namespace fleet::discovery {

using session::Server;

namespace {

constexpr size_t kReportBytes = 256 << 10;  // In a frame, unless one report alone is larger.

Dialler::Policy policy_for(const Link::Host& host) {
  Dialler::Policy policy = Link::kPolicy;
  policy.peer = host.peer;
  // Discovery may know the token a moment later, once the launch's node or pod has vouched for it.
  if (host.has_launch_token) policy.bad_token_wait.reset();
  return policy;
}

}  // namespace

Link::Link(Scheduler& scheduler, Host host, uint64_t seed)
    : scheduler_(scheduler),
      host_(std::move(host)),
      dialler_(scheduler, policy_for(host_),
               {.dial = host_.dial,
                .note = host_.note,
                .hello = [this] { return hello(); },
                .welcomed = [this](const Json& frame) { welcome(frame); },
                .request = [this](const Json& frame, const Respond& respond) { answer(frame, respond); },
                .notice = [this](const Json& frame) { take_notice(frame); },
                // So that Discovery's index is right by the time its caller hears.
                .before_reply = [this] { send_status(); },
                .lost = host_.lost,
                .gave_up =
                    [this] {
                      has_given_up_ = true;
                      if (host_.report_file == nullptr) wants_matches_ = false;
                      check_reports_kept();
                      if (host_.gave_up) host_.gave_up();
                    }},
               seed) {
  if (host_.report_file != nullptr) wants_matches_ = true;
}

Json Link::hello() {
  wire::Hello hello{.agent_version = FLEET_VERSION, .host = host_.description};
  std::vector<session::MatchEvent> news;
  host_.access([&](Server& server) {
    news = server.take_match_news();
    hello.instance_id = server.setup().instance_id;
    hello.server = server.setup().identity;
    hello.status = server.take_status().value_or(server.status());
  });
  queue_reports(news);
  hello.unreported = matches_.ended();
  for (const auto& [number, exit] : unread_exits_) hello.exits.push(to_json(exit));
  last_exit_in_hello_ = last_exit_;
  return to_json(hello);
}

void Link::welcome(const Json& frame) {
  // Running matches are told again, since the last Discovery may have kept no history, or have lost it.
  std::vector<session::MatchEvent> news;
  host_.access([&](Server& server) {
    news = server.take_match_news();
    std::ranges::copy(server.match_tracker().running(), std::back_inserter(news));
    const std::string& address = frame["observed_address"].text();
    if (!address.empty()) server.set_observed_address(address.substr(0, wire::kMaxLabelLength));
    server.retire(wire::read_retire(frame));
  });
  wants_matches_ = std::ranges::count(frame["can"].items(), Json(wire::kMatchReports)) > 0;
  takes_evidence_ = std::ranges::count(frame["can"].items(), Json(wire::kEvidence)) > 0;
  matches_.start_over();
  queue_reports(news);
  check_reports_kept();
  if (host_.configure) std::ignore = host_.configure(frame["agent_config"]);  // A refusal shows in the status.
  unread_exits_.erase(unread_exits_.begin(), unread_exits_.upper_bound(last_exit_in_hello_));
  for (const auto& [number, exit] : unread_exits_) send_exit(number, exit);
  send_status();
  if (host_.welcomed) host_.welcomed();
}

void Link::status_changed(bool urgent) {
  if (!online()) return send_status();  // Offline, it cancels the status timer and queues the reports.
  const Time now = scheduler_.now();
  Time due = urgent ? now + urgent_budget_.take(now) : status_sent_at_ + kCasualStatusGap;
  // Statuses replace one another, so none waits in line behind a slow reader.
  if (dialler_.queued_bytes() > wire::kMaxFrameToDiscovery) due = now + kCasualStatusGap;
  if (due <= now) return send_status();
  if (due < status_timer_.due()) status_timer_.at(due, [this, urgent] { status_changed(urgent); });
}

void Link::send_status() {
  status_timer_.cancel();
  std::optional<wire::Status> status;
  std::vector<session::MatchEvent> news;
  bool in_use = false;
  host_.access([&](Server& server) {
    news = server.take_match_news();
    if (online()) status = server.take_status();
    in_use = server.ledger().use().in_use();
  });
  if (host_.note_use) host_.note_use(in_use);
  queue_reports(news);
  if (!online()) return;

  // Reports ride with the status that they explain, so that Discovery stores both at once.
  if (status) {
    RawJson text{to_json(*status).dump()};
    const bool has_room = text.text.size() < kReportBytes;
    Json frame{{"type", "server_status"}, {"status", std::move(text)}};
    if (has_room && matches_.has_unsent()) matches_.add_unsent_to(frame, kReportBytes);
    status_sent_at_ = scheduler_.now();
    dialler_.report(frame);
  }
  if (matches_.has_unsent() && dialler_.has_room()) {
    Json frame{{"type", wire::kMatchReports}};
    matches_.add_unsent_to(frame, kReportBytes);
    dialler_.report(frame);
  }
  if (matches_.has_unsent()) status_timer_.after(kCasualStatusGap, [this] { status_changed(false); });
}

void Link::take_match_news() {
  std::vector<session::MatchEvent> news;
  host_.access([&](Server& server) { news = server.take_match_news(); });
  queue_reports(news);
}

void Link::queue_reports(const std::vector<session::MatchEvent>& news) {
  if (host_.follow_matches && !news.empty()) host_.follow_matches(news, takes_evidence_);
  for (const session::MatchEvent& match : news) {
    if (wants_matches_ == false) return;
    wire::MatchReport report = match.whole_report();
    if (report.backfill > 0 && report.roster.items().empty()) continue;
    if (report.outcome == wire::MatchOutcome::crashed) report.last_lines = host_.last_lines();
    queue_report(report);
  }
}

void Link::queue_report(const wire::MatchReport& report) {
  if (wants_matches_ == false || matches_.add(report) || is_dropping_) return;
  is_dropping_ = true;
  host_.note({Level::warn, "too many reports of matches wait for Discovery: dropping the oldest"});
}

void Link::report_file(const AllocationId& match, const wire::MatchFile& file) {
  queue_report({.id = match, .file = file});
  status_changed(false);
}

void Link::take_notice(const Json& frame) {
  if (frame["type"] != "matches_kept") return host_.lease(frame);
  matches_.kept_through(frame["through"].integer());
  check_reports_kept();
}

void Link::check_reports_kept() {
  if (wants_matches_ == false) matches_.clear();
  if (!matches_.is_empty() && !has_given_up_) return;
  is_dropping_ = false;
  if (reports_timeout_.armed()) reports_timeout_.after(0ms, reports_kept_);
}

bool Link::save_reports() {
  matches_.mend_file();
  return matches_.is_in_file();
}

void Link::await_reports_kept(Millis timeout, Task done) {
  send_status();
  reports_kept_ = std::move(done);
  const bool waits = wants_matches_ == true && !matches_.is_empty() && !has_given_up_;
  if (waits && !online() && timeout > 0ms) {
    host_.note(
        {Level::info, cat("waiting up to ", whole_seconds(timeout), " s to tell Discovery how the last matches went")});
  }
  reports_timeout_.after(waits ? timeout : 0ms, reports_kept_);
}

void Link::report_exit(const wire::Exit& exit) {
  unread_exits_.emplace(++last_exit_, exit);
  if (unread_exits_.size() > wire::kMaxOfflineExits) unread_exits_.erase(unread_exits_.begin());
  send_exit(last_exit_, exit);
}

void Link::send_exit(int64_t number, const wire::Exit& exit) {
  dialler_.report(Json{{"type", "server_exited"}}.merge(to_json(exit)));
  dialler_.when_read([this, number](bool was_read) {
    if (was_read) unread_exits_.erase(number);
  });
}

void Link::announce_drain(Task announced) {
  send_status();
  dialler_.when_read([announced = std::move(announced)](bool) { announced(); });
}

void Link::say_goodbye(const std::string& signal, Task gone) {
  send_status();
  dialler_.say_goodbye(signal, std::move(gone));
}

}  // namespace fleet::discovery
