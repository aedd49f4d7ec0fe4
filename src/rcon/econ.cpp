// The external console of Teeworlds and DDNet: lines over TCP, shared with the server's log and chat.

#include "base/text.h"
#include "rcon/dialect.h"

namespace fleet::rcon {

namespace {

class Econ final : public Dialect {
 public:
  Econ(std::string password, std::string nonce) : password_(std::move(password)), nonce_(std::move(nonce)) {}

  NextStep ask(const std::string& command) override {
    command_ = command;
    return phase_ == Phase::idle ? send_command() : NextStep();
  }

  NextStep receive(std::string_view bytes) override {
    NextStep turn;
    for (const char byte : bytes) {
      if (byte == '\n') {
        take_line(std::exchange(line_, {}), turn);
      } else if (byte != '\0' && byte != '\r') {
        line_ += byte;
      }
      if (turn.outcome && !*turn.outcome) break;
    }
    return line_.size() + answer_.size() > kMaxAnswerBytes ? too_long() : turn;
  }

  std::string take_answer() override {
    phase_ = Phase::idle;
    return std::exchange(answer_, {});
  }

 private:
  enum class Phase : uint8_t { awaiting_prompt, logging_in, idle, asked };

  // An empty server answers `status` with nothing at all, so only the echo tells us that it has answered.
  NextStep send_command() {
    phase_ = Phase::asked;
    return {.send = {cat(command_, "\necho ", nonce_, "\n")}, .sent_command = true};
  }

  void take_line(const std::string& line, NextStep& turn) {
    switch (phase_) {
      case Phase::awaiting_prompt:
        turn = line.starts_with("Enter password") ? NextStep{.send = {password_ + "\n"}}
                                                  : nonsense("no password prompt: " + line.substr(0, 80));
        phase_ = Phase::logging_in;
        return;
      case Phase::logging_in:
        if (line.starts_with("Authentication successful")) turn = send_command();
        if (line.starts_with("Wrong password")) turn = refused();
        return;
      case Phase::asked:
        // Teeworlds first repeats each command line, in quotes.
        if (line.ends_with(nonce_)) {
          turn.outcome = take_answer();
        } else if (line.find(nonce_) == std::string::npos && !line.ends_with(cat(" cmd='", command_, "'"))) {
          answer_ += line + "\n";
        }
        return;
      case Phase::idle: return;
    }
  }

  std::string password_;
  std::string nonce_;
  Phase phase_ = Phase::awaiting_prompt;
  std::string command_;
  std::string line_;
  std::string answer_;
};

}  // namespace

std::unique_ptr<Dialect> make_econ(std::string password, std::string nonce) {
  return std::make_unique<Econ>(std::move(password), std::move(nonce));
}

}  // namespace fleet::rcon
