#include "node/spot_watch.h"

#include "base/text.h"
#include "io/log.h"
#include "io/process.h"

namespace fleet::node {

namespace {

Error unexpected(const net::HttpAnswer& answer) {
  return {answer.ok() ? "its answer is not that cloud's" : cat("it answered ", answer.status)};
}

}  // namespace

std::optional<SpotSettings> read_spot_settings(const Field& field) {
  if (!field) return std::nullopt;
  field.allow_only({"cloud", "url"});
  SpotSettings settings{field["cloud"].choice<SpotSettings::Cloud>(SpotSettings::kClouds)};
  const auto url = parse_url(field["url"].text(1, 2000));
  if (!url || url->tls || url->target.size() > 1) {
    field["url"].fail("must be http:// and the host of the cloud's metadata service, with no path");
  } else {
    settings.url = *url;
  }
  return settings;
}

SpotWatch::SpotWatch(io::Loop& loop, SpotSettings settings, Asked asked)
    : settings_(std::move(settings)), asked_(std::move(asked)), client_(loop, settings_.url, nullptr), next_(loop) {
  next_.after(0ms, [this] { ask(); });
}

void SpotWatch::ask() {
  if (settings_.cloud == SpotSettings::Cloud::google) {
    send({"GET", "/computeMetadata/v1/instance/preempted", {{"Metadata-Flavor", "Google"}}},
         std::bind_front(&SpotWatch::take_from_google, this));
  } else if (token_.empty()) {
    send({"PUT", "/latest/api/token", {{"X-aws-ec2-metadata-token-ttl-seconds", "21600"}}},
         std::bind_front(&SpotWatch::take_token, this));
  } else {
    send({"GET", "/latest/meta-data/spot/instance-action", {{"X-aws-ec2-metadata-token", token_}}},
         std::bind_front(&SpotWatch::take_from_aws, this));
  }
}

void SpotWatch::send(net::HttpRequest request, const std::function<Result<>(const net::HttpAnswer&)>& take) {
  request.timeout = 2s;
  request.max_answer_bytes = 4096;
  const bool is_for_token = request.method == "PUT";
  client_.send(std::move(request), [this, take, is_for_token](const Result<net::HttpAnswer>& answer) {
    const Result<> taken = answer ? take(*answer) : answer.error();
    if (!taken && std::exchange(problem_, taken.error().message) != taken.error().message) {
      log::warn("a spot notice would be missed: ", settings_.url.origin(), ": ", problem_);
    }
    // Asking AWS for a token is only the first half of a try.
    const bool goes_on = taken && is_for_token;
    if (!goes_on) asked_(reclaimed_at_);
    next_.after(goes_on ? 0ms : kPeriod, [this] { ask(); });
  });
}

Result<> SpotWatch::take_token(const net::HttpAnswer& answer) {
  if (!answer.ok() || !is_word(trim(answer.body), "+/=_-.", 1, 1024)) return unexpected(answer);
  token_ = trim(answer.body);
  return {};
}

Result<> SpotWatch::take_from_aws(const net::HttpAnswer& answer) {
  constexpr Millis kStale = 1min;  // A machine that was only stopped may still have its notice when it starts again.
  if (answer.status == 404) return note(kNever);
  if (answer.status == 401) {
    token_.clear();  // It has run out.
    return {};
  }
  const auto notice = Json::parse(answer.body);
  const auto time = answer.ok() && notice ? parse_rfc3339((*notice)["time"].text()) : std::nullopt;
  if (!time) return unexpected(answer);
  return note(*time + kStale < io::wall_clock() ? kNever : *time);
}

Result<> SpotWatch::take_from_google(const net::HttpAnswer& answer) {
  constexpr Millis kWarning = 30s;
  const std::string_view word = answer.ok() ? trim(answer.body) : "";
  if (word == "FALSE") return note(kNever);
  return word == "TRUE" ? note(std::min(notice_, io::wall_clock() + kWarning - kPeriod)) : unexpected(answer);
}

Result<> SpotWatch::note(Time by_wall_clock) {
  if (!std::exchange(problem_, "").empty()) log::info(settings_.url.origin(), " answers again");
  if (std::exchange(notice_, by_wall_clock) == by_wall_clock) return {};
  log::warn(notice_ == kNever ? "the cloud no longer wants this machine back"
                              : "the cloud takes this machine back at " + rfc3339(notice_));
  reclaimed_at_ = io::from_wall_clock(notice_);
  return {};
}

}  // namespace fleet::node
