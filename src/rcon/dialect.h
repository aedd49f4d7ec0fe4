#pragma once

#include <memory>

#include "base/result.h"
#include "config/config.h"

namespace fleet::rcon {

inline constexpr size_t kMaxAnswerBytes = 1 << 20;

// What the client must do next.
struct NextStep {
  std::vector<std::string> send;  // Each in a write or datagram of its own.
  bool sent_command = false;
  bool silence_ends_answer = false;
  std::optional<Result<std::string>> outcome;  // An error's code is "refused" (the password) or "nonsense".
};

// One console protocol on one connection, free of I/O. It logs in when it needs to, and serves one request at a time.
class Dialect {
 public:
  virtual ~Dialect() = default;
  virtual NextStep ask(const std::string& command) = 0;
  virtual NextStep receive(std::string_view bytes) = 0;  // Also between requests. With UDP, one datagram.
  virtual std::string take_answer() = 0;                 // What has come, once silence has ended it.
};

std::unique_ptr<Dialect> make_source(std::string password, config::SourceQuirks quirks);
std::unique_ptr<Dialect> make_quake3(std::string password);
std::unique_ptr<Dialect> make_econ(std::string password, std::string nonce);  // No player may guess the nonce.
// Most games count their bots among their players. One that is seen not to sets `bots_are_apart`, which outlives it.
std::unique_ptr<Dialect> make_a2s(bool& bots_are_apart);

inline NextStep refused() { return {.outcome = Error{"the console refused the password", "refused"}}; }
inline NextStep nonsense(const std::string& what) { return {.outcome = Error{"the console sent " + what, "nonsense"}}; }
inline NextStep too_long() { return nonsense("an answer of over 1 MiB"); }

}  // namespace fleet::rcon
