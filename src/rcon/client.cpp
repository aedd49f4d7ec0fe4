#include "rcon/client.h"

#include "base/text.h"
#include "io/process.h"

namespace fleet::rcon {

namespace {

using config::Protocol;

Error offline(std::string why) { return {std::move(why), "console_offline"}; }

}  // namespace

std::unique_ptr<Dialect> Client::make_dialect() {
  switch (settings_.protocol) {
    case Protocol::quake3: return make_quake3(password_);
    case Protocol::econ: return make_econ(password_, cat("end-", io::random_seed()));
    case Protocol::a2s: return make_a2s(bots_are_apart_);
    case Protocol::source: break;
  }
  return make_source(password_, settings_.quirks);
}

void Client::ask(std::string command, Done done) {
  if (queue_.size() >= kMaxQueued) return done(Error{cat(kMaxQueued, " commands wait already"), "console_timeout"});
  queue_.push_back({std::move(command), std::move(done)});
  next_.after(0ms, [this] { start_next(); });
}

void Client::tell_to_stop(const std::vector<std::string>& commands, const Task& undelivered) {
  for (auto command = commands.rbegin(); command != commands.rend(); ++command) {
    const bool is_last = command == commands.rbegin();
    queue_.push_front({*command, [this, undelivered, is_last](const Result<std::string>& answer) {
                         if (!answer && !last_was_sent_) undelivered();
                         if (is_last) hang_up();  // Before the game does, or its port is left in TIME_WAIT.
                       }});
  }
  next_.after(0ms, [this] { start_next(); });
}

void Client::start_next() {
  if (current_ || queue_.empty()) return;
  const Time now = loop_.now();
  if (const Millis wait = settings_.protocol == Protocol::quake3 ? quake3_budget_.take(now) : 0ms; wait > 0ms) {
    return next_.after(wait, [this] { start_next(); });
  }
  current_ = std::move(queue_.front());
  queue_.pop_front();
  if (is_barred()) return finish(offline(kWhyBarred));
  // The port's owner is checked before the timeout starts, since on a busy host the check is slow.
  if (const Result<> ours = channel_ ? Result<>() : check_owner_(); !ours) return finish(offline(ours.error().message));
  timeout_.after(settings_.timeout, [this] {
    finish(Error{cat("the console did not answer within ", settings_.timeout.count(), " ms"), "console_timeout"});
  });
  send_current();
}

void Client::send_current() {
  if (channel_) return follow(dialect_->ask(current_->command));
  dialect_ = make_dialect();
  channel_ = std::make_unique<net::Channel>(
      loop_, settings_.uses_udp() ? net::Channel::Kind::udp : net::Channel::Kind::tcp, HostPort{settings_.host, port_},
      net::Channel::Events{.opened = [this] { follow(dialect_->ask(current_->command)); },
                           .received = [this](std::string_view bytes) { follow(dialect_->receive(bytes)); },
                           .failed = [this](const std::string& problem) { connection_failed(problem); }});
}

void Client::follow(const NextStep& turn) {
  if (!current_) {
    if (turn.outcome) hang_up();
    return;
  }
  for (const std::string& bytes : turn.send) channel_->send(bytes);
  current_->sent = current_->sent || turn.sent_command;
  silence_.at(turn.silence_ends_answer ? loop_.now() + kSilence : kNever, [this] { finish(dialect_->take_answer()); });
  if (!turn.outcome) return;
  if (*turn.outcome) return finish(*turn.outcome);
  if (turn.outcome->error().code == "refused") {
    barred_until_ = loop_.now() + refusal_backoff_.next();
    current_->sent = false;
  }
  finish(offline(turn.outcome->error().message));
}

void Client::connection_failed(const std::string& problem) {
  const bool answered = silence_.armed();
  const std::string answer = answered ? dialect_->take_answer() : "";
  hang_up();
  if (!current_) return;
  if (answered) return finish(answer);
  if (settings_.uses_udp()) current_->sent = false;  // Nothing listens there.
  finish(offline(cat("the console at ", HostPort{settings_.host, port_}.str(), ": ", problem)));
}

void Client::finish(const Result<std::string>& answer) {
  timeout_.cancel();
  silence_.cancel();
  // A new connection for the next request, so that no late answer is taken for its own.
  if (!answer || settings_.uses_udp()) hang_up();
  if (answer) refusal_backoff_.reset();
  const Request request = std::move(*current_);
  current_.reset();
  last_was_sent_ = request.sent;
  next_.after(0ms, [this] { start_next(); });
  request.done(answer);
}

void Client::hang_up() {
  channel_.reset();
  dialect_.reset();
}

void Client::disconnect() {
  const Error gone = offline("the game has stopped");
  hang_up();
  if (current_) finish(gone);
  for (const Request& request : std::exchange(queue_, {})) request.done(gone);
}

}  // namespace fleet::rcon
