#pragma once

#include <deque>

#include "base/backoff.h"
#include "base/token_bucket.h"
#include "net/channel.h"
#include "rcon/dialect.h"

namespace fleet::rcon {

// The game's console: one connection and one request at a time, shared by the poll, the stop command and operators.
class Client {
 public:
  static constexpr size_t kMaxQueued = 16;
  static constexpr Millis kSilence = 150ms;
  static constexpr const char* kWhyBarred = "the console refused the password: check FLEET_RCON_PASSWORD";

  // An error's code is `console_offline` or `console_timeout`.
  using Done = std::function<void(const Result<std::string>& answer)>;

  // `check_owner` is asked before each connection, and its error keeps us away.
  Client(io::Loop& loop, config::Console settings, uint16_t port, std::string password,
         std::function<Result<>()> check_owner)
      : loop_(loop),
        settings_(std::move(settings)),
        port_(port),
        password_(std::move(password)),
        check_owner_(std::move(check_owner)) {}

  void ask(std::string command, Done done);
  // They go ahead of the queue, in order. A game that quits may never answer, so only a failure to send one counts.
  void tell_to_stop(const std::vector<std::string>& commands, const Task& undelivered);
  void disconnect();                                              // Fails every request.
  bool is_barred() const { return loop_.now() < barred_until_; }  // After a refused password, for a while.

 private:
  struct Request {
    std::string command;
    Done done;
    bool sent = false;
  };

  std::unique_ptr<Dialect> make_dialect();
  void start_next();
  void send_current();
  void follow(const NextStep& turn);
  void connection_failed(const std::string& problem);
  void finish(const Result<std::string>& answer);
  void hang_up();

  io::Loop& loop_;
  config::Console settings_;
  uint16_t port_;
  std::string password_;
  std::function<Result<>()> check_owner_;
  std::unique_ptr<net::Channel> channel_;
  std::unique_ptr<Dialect> dialect_;
  std::deque<Request> queue_;
  std::optional<Request> current_;
  bool last_was_sent_ = false;
  bool bots_are_apart_ = false;
  Timer next_{loop_};
  Timer timeout_{loop_};
  Timer silence_{loop_};
  TokenBucket quake3_budget_{0.9, 8};   // The server drops whatever exceeds one a second, or a burst of ten.
  Backoff refusal_backoff_{60s, 600s};  // Source servers ban even 127.0.0.1 after a few wrong passwords.
  Time barred_until_;
};

}  // namespace fleet::rcon
