#include "service/providers/kubernetes/pod_log.h"

#include "base/text.h"
#include "service/providers/kubernetes/objects.h"

namespace fleet::kubernetes {

namespace {

class PodLog : public std::enable_shared_from_this<PodLog> {
 public:
  PodLog(io::Loop& loop, const Settings& settings, deployments::LogReading reading)
      : loop_(loop), connection_(loop, settings), reading_(std::move(reading)), first_answer_(loop) {}

  void start(const std::string& target) {
    first_answer_.after(kTimeout, [this] { end("the API server does not answer"); });
    connection_.send({.method = "GET",
                      .target = cat(target, "&timestamps=true&tailLines=", kLines, "&limitBytes=", kMaxBytes,
                                    reading_.follows ? "&follow=true" : ""),
                      .timeout = reading_.follows ? kLongestSilence : kTimeout,
                      .stream = [this](std::string_view piece) { take(piece); }},
                     [this](const ApiConnection::Answer& answer) {
                       if (!unfinished_line_.empty()) take("\n");
                       end(answer.problem);
                     });
  }

 private:
  // The first two are as an agent has them.
  static constexpr size_t kLines = 2000;
  static constexpr size_t kMaxLineCharacters = 2000;
  static constexpr size_t kMaxLineBytes = 5 * kMaxLineCharacters;
  static constexpr size_t kMaxBytes = 64 << 20;
  static constexpr Millis kTimeout = 15s;
  static constexpr Millis kLongestSilence = 24h;

  void take(std::string_view piece) {
    first_answer_.cancel();
    std::string lines;
    for (;;) {
      const size_t end = piece.find('\n');
      unfinished_line_ += piece.substr(0, std::min(end, kMaxLineBytes - unfinished_line_.size()));
      if (end == std::string_view::npos) return reading_.take(std::move(lines));
      lines += describe(std::exchange(unfinished_line_, {})).dump() + "\n";
      piece.remove_prefix(end + 1);
    }
  }

  Json describe(std::string_view line) const {
    const size_t gap = line.find(' ');
    const std::optional<Time> at = gap == std::string_view::npos ? std::nullopt : parse_time(line.substr(0, gap));
    return {{"at", at.value_or(loop_.now())},
            {"level", nullptr},
            {"line", printable_in_units(at ? line.substr(gap + 1) : line, Colours::keep, kMaxLineCharacters)}};
  }

  // On a later turn, since its reader then lets go of us.
  void end(const std::string& problem) {
    first_answer_.cancel();
    connection_.drop();
    loop_.post([alive = weak_from_this(), problem] {
      if (const auto self = alive.lock()) self->reading_.end("Kubernetes does not give the log: " + problem);
    });
  }

  io::Loop& loop_;
  ApiConnection connection_;
  const deployments::LogReading reading_;
  Timer first_answer_;
  std::string unfinished_line_;
};

}  // namespace

std::shared_ptr<void> read_pod_log(io::Loop& loop, const Settings& settings, const std::string& pod_path,
                                   const std::string& container, deployments::LogReading reading) {
  auto pod_log = std::make_shared<PodLog>(loop, settings, std::move(reading));
  pod_log->start(cat(pod_path, "/log?container=", percent_encode(container)));
  return pod_log;
}

}  // namespace fleet::kubernetes
