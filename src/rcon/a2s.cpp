// Valve's A2S_INFO query over UDP. It takes no commands, so its counts are put into words for the patterns to read.

#include "base/text.h"
#include "rcon/dialect.h"

namespace fleet::rcon {

namespace {

using namespace std::string_view_literals;

constexpr std::string_view kQuery = "\xff\xff\xff\xffTSource Engine Query\0"sv;
constexpr std::string_view kChallenge =
    "\xff\xff\xff\xff"
    "A";
constexpr std::string_view kInfo = "\xff\xff\xff\xffI";
constexpr size_t kChallengeBytes = 4;
constexpr int kMostChallenges = 3;

NextStep read_info(std::string_view rest, bool& bots_are_apart) {
  size_t at = 1;  // Past the protocol's version.
  for (int text = 0; text < 4 && at < rest.size(); ++text) at = std::min(rest.find('\0', at), rest.size()) + 1;
  at += 2;  // Past the app id.
  if (rest.size() < at + 3) return nonsense("an A2S answer that is cut short");
  const auto count = [&](size_t index) { return int{static_cast<unsigned char>(rest[at + index])}; };
  const int players = count(0);
  const int bots = count(2);
  if (bots > players) bots_are_apart = true;
  const int humans = bots_are_apart ? players : players - bots;
  return {.outcome = cat(humans, " humans, ", bots, " bots, ", players, " players, ", count(1), " max")};
}

class A2s final : public Dialect {
 public:
  explicit A2s(bool& bots_are_apart) : bots_are_apart_(bots_are_apart) {}

  NextStep ask(const std::string& /*command*/) override {
    return {.send = {std::string(kQuery)}, .sent_command = true};
  }

  NextStep receive(std::string_view datagram) override {
    if (datagram.starts_with(kInfo)) return read_info(datagram.substr(kInfo.size()), bots_are_apart_);
    if (!datagram.starts_with(kChallenge) || datagram.size() < kChallenge.size() + kChallengeBytes) {
      return nonsense("something that is not A2S");
    }
    if (++challenges_ > kMostChallenges) return nonsense("one challenge after another");
    return {.send = {cat(kQuery, datagram.substr(kChallenge.size(), kChallengeBytes))}};
  }

  std::string take_answer() override { return ""; }

 private:
  bool& bots_are_apart_;
  int challenges_ = 0;
};

}  // namespace

std::unique_ptr<Dialect> make_a2s(bool& bots_are_apart) { return std::make_unique<A2s>(bots_are_apart); }

}  // namespace fleet::rcon
