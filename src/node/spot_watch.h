#pragma once

#include "base/field.h"
#include "net/http_client.h"

namespace fleet::node {

// The node config's `spot`.
struct SpotSettings {
  enum class Cloud : uint8_t { aws, google };
  static constexpr std::array<std::string_view, 2> kClouds = {"aws", "google"};

  Cloud cloud = Cloud::aws;
  Url url;  // Of its metadata service.
};

std::optional<SpotSettings> read_spot_settings(const Field& field);

// Asks a cloud whether it is about to take this machine back. A notice ends matches, so an answer that is not plainly
// one changes nothing.
class SpotWatch {
 public:
  static constexpr Millis kPeriod = 1s;

  using Asked = std::function<void(Time reclaimed_at)>;  // After each try. kNever if there is no notice.

  SpotWatch(io::Loop& loop, SpotSettings settings, Asked asked);

  const std::string& problem() const { return problem_; }

 private:
  void ask();
  void send(net::HttpRequest request, const std::function<Result<>(const net::HttpAnswer&)>& take);
  Result<> take_token(const net::HttpAnswer& answer);
  Result<> take_from_aws(const net::HttpAnswer& answer);
  Result<> take_from_google(const net::HttpAnswer& answer);
  Result<> note(Time by_wall_clock);

  const SpotSettings settings_;
  const Asked asked_;
  net::HttpClient client_;
  Timer next_;
  std::string token_;  // AWS's.
  std::string problem_;
  Time notice_ = kNever;  // By the wall clock.
  Time reclaimed_at_ = kNever;
};

}  // namespace fleet::node
