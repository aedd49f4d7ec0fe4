// Quake 3's RCON over UDP. A long answer is split anywhere, and nothing marks its end.

#include "base/text.h"
#include "rcon/dialect.h"

namespace fleet::rcon {

namespace {

constexpr std::string_view kOutOfBand = "\xff\xff\xff\xff";
constexpr std::string_view kAnswerPrefix = "\xff\xff\xff\xffprint\n";

class Quake3 final : public Dialect {
 public:
  explicit Quake3(std::string password) : password_(std::move(password)) {}

  NextStep ask(const std::string& command) override {
    return {.send = {cat(kOutOfBand, "rcon ", password_, " ", command)}, .sent_command = true};
  }

  NextStep receive(std::string_view datagram) override {
    if (!datagram.starts_with(kAnswerPrefix)) return nonsense("something that is not Quake 3 RCON");
    answer_ += datagram.substr(kAnswerPrefix.size());
    if (answer_.starts_with("Bad rconpassword") || answer_.starts_with("No rconpassword")) return refused();
    if (answer_.size() > kMaxAnswerBytes) return too_long();
    return {.silence_ends_answer = true};
  }

  std::string take_answer() override { return std::exchange(answer_, {}); }

 private:
  std::string password_;
  std::string answer_;
};

}  // namespace

std::unique_ptr<Dialect> make_quake3(std::string password) { return std::make_unique<Quake3>(std::move(password)); }

}  // namespace fleet::rcon
