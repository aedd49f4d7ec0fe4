#include "discovery/dialler.h"

#include <algorithm>

#include "base/text.h"
#include "wire/reports.h"

namespace fleet::discovery {

void Dialler::dial() {
  std::erase_if(dials_, [this](Time at) { return at + 1min <= scheduler_.now(); });
  if (dials_.size() >= policy_.dials_per_minute) return timer_.at(dials_.front() + 1min, [this] { dial(); });
  dials_.push_back(scheduler_.now());
  open_requests_ = std::make_shared<std::set<std::string>>();
  events_.dial([this, attempt = std::weak_ptr(open_requests_)](Dialled outcome) {
    if (!attempt.expired()) dialled(std::move(outcome));
  });
}

void Dialler::dial_now() {
  if (phase_ == Phase::offline && timer_.armed()) timer_.after(0ms, [this] { dial(); });
}

void Dialler::move() {
  if (socket_) socket_->close(MessageSocket::normal, "");
  hang_up();
  backoff_.reset();
  timer_.after(0ms, [this] { dial(); });
}

void Dialler::dialled(Dialled outcome) {
  if (outcome.socket) {
    socket_ = std::move(outcome.socket);
    return greet();
  }
  switch (outcome.status) {
    case 0: return redial(cat("cannot reach ", policy_.peer, ": ", outcome.problem));
    case 401:
      refusal_ = cat(policy_.peer, " does not know this token (401)");
      return redial(refusal_, policy_.bad_token_wait);
    case 403:
      refusal_ = cat("this token lacks the ", policy_.role, " scope (403)");
      return redial(refusal_, policy_.bad_token_wait);
    case 426: return give_up(cat("Discovery does not speak protocol ", policy_.protocol, " (426)"));
    default: return redial(cat(policy_.peer, " answered ", outcome.status));
  }
}

void Dialler::greet() {
  phase_ = Phase::greeting;
  socket_->start({.message = [this](std::string_view text) { receive(text); },
                  .pulse =
                      [this](bool is_pong) {
                        if (!is_pong || pongs_.empty()) return;
                        const auto ponged = std::move(pongs_.front());
                        pongs_.pop_front();
                        ponged(true);
                      },
                  .closed = [this](uint16_t code, const std::string& reason) { closed(code, reason); }});
  socket_->send(events_.hello().dump());
  timer_.after(kWelcomeTimeout, [this] {
    socket_->close(MessageSocket::normal, "welcome_timeout");
    redial(cat(policy_.peer, " did not answer our hello"));
  });
}

void Dialler::receive(std::string_view text) {
  const auto frame = wire::parse_frame(text);
  if (!frame) return events_.note({Level::warn, "ignoring a frame from Discovery: " + frame.error().message});
  const std::string& type = (*frame)["type"].text();
  if (phase_ == Phase::refused) return;
  if (!(*frame)["id"].is_null()) return answer(*frame);
  if (online()) return events_.notice(*frame);
  if (phase_ != Phase::greeting) return;
  if (type == "welcome") welcome(*frame);
  if (type == "hello_refused") {
    phase_ = Phase::refused;
    last_problem_ = cat("Discovery refused this ", policy_.member, " (", (*frame)["reason"].text(),
                        "): ", (*frame)["detail"].text());
    timer_.after(kRefusalTimeout, [this] {
      socket_->close(MessageSocket::normal, "");
      give_up(last_problem_);
    });
  }
}

void Dialler::welcome(const Json& frame) {
  phase_ = Phase::online;
  backoff_.reset();
  last_problem_.clear();
  refusal_.clear();
  events_.note({Level::info, cat("connected to ", policy_.peer)});
  timer_.every(policy_.ping_period, [this] {
    if (owes_pong_) return redial(cat(policy_.peer, " did not answer a ping"));
    owes_pong_ = true;
    ping([this](bool) { owes_pong_ = false; });
  });
  events_.welcomed(frame);
}

void Dialler::answer(const Json& frame) {
  constexpr size_t kMaxOpenRequests = 1024;
  if (!open_requests_->insert(frame["id"].dump()).second) return;
  const Respond respond = [this, open = std::weak_ptr(open_requests_), id = frame["id"],
                           type = frame["type"].text()](const wire::Reply& reply) {
    if (open.expired() || open.lock()->erase(id.dump()) == 0) return;  // A reply belongs on the socket that asked.
    if (online() && events_.before_reply) events_.before_reply();
    const bool is_unknown = !policy_.known_requests.empty() && std::ranges::count(policy_.known_requests, type) == 0;
    Json whole = wire::reply_frame(id, type, reply);
    socket_->send((is_unknown ? whole.set("request", nullptr) : whole).dump());
    leave_if_done();
  };
  if (phase_ == Phase::leaving) return respond(Error{cat("the ", policy_.role, " is stopping"), "shutting_down"});
  if (open_requests_->size() > kMaxOpenRequests) return respond(Error{"too many requests are open", "failed"});
  events_.request(frame, respond);
}

bool Dialler::has_room() const {
  constexpr size_t kBusyBytes = 16 << 10;
  return online() && queued_bytes() < kBusyBytes;
}

void Dialler::report(const Json& frame) {
  if (online()) socket_->send(frame.dump());
}

void Dialler::ping(std::function<void(bool)> ponged) {
  pongs_.push_back(std::move(ponged));
  socket_->ping();
}

// A report gets no reply, but the pong comes after it was read.
void Dialler::when_read(std::function<void(bool)> read) {
  if (!online()) return read(false);
  ping(std::move(read));
}

void Dialler::say_goodbye(const std::string& signal, Task gone) {
  gone_ = std::move(gone);
  if (!socket_ || phase_ == Phase::refused) return hang_up();
  phase_ = Phase::leaving;
  signal_ = signal;
  socket_->send(Json{{"type", "shutdown"}, {"signal", Json::or_null(signal)}}.dump());
  // Requests that crossed our shutdown arrive before the pong, and so get their refusal.
  ping([this](bool) { leave_if_done(); });
  timer_.after(policy_.goodbye_timeout - kCloseFlush, [this] {
    socket_->close(MessageSocket::normal, signal_);
    timer_.after(kCloseFlush, [this] { hang_up(); });
  });
}

void Dialler::leave_if_done() {
  if (phase_ == Phase::leaving && pongs_.empty() && open_requests_->empty()) {
    socket_->close(MessageSocket::normal, signal_);
  }
}

void Dialler::closed(uint16_t code, const std::string& reason) {
  if (phase_ == Phase::leaving) return hang_up();
  if (phase_ == Phase::refused) return give_up(last_problem_);
  if (reason == "agent_deleted") return give_up(cat("an operator removed this ", policy_.member, " from the fleet"));
  if (reason == "hello_refused") return give_up(cat("Discovery refused this ", policy_.member));
  if (reason == "node_connected") {
    refusal_ = cat("another ", policy_.role, " is connected with this ", policy_.member, " id");
    return redial(refusal_);
  }
  redial(cat("the link to ", policy_.peer, " closed (", code, reason.empty() ? "" : " ", reason, ")"));
}

void Dialler::hang_up() {
  if (events_.lost) events_.lost();
  phase_ = Phase::offline;
  socket_.reset();
  open_requests_.reset();
  timer_.cancel();
  for (const auto& ponged : std::exchange(pongs_, {})) ponged(false);
  if (gone_) std::exchange(gone_, nullptr)();
}

void Dialler::redial(const std::string& problem, std::optional<Millis> wait) {
  const bool repeated = problem == last_problem_;
  last_problem_ = problem;
  events_.note(
      {repeated ? Level::debug : Level::warn, cat(problem, "; ", policy_.meanwhile, ", and we keep dialling")});
  hang_up();
  // The jitter keeps a fleet that lost Discovery together from coming back together.
  timer_.after(wait ? *wait : std::max(backoff_.next() * random_.between(750, 1250) / 1000, policy_.least_wait),
               [this] { dial(); });
}

void Dialler::give_up(const std::string& problem) {
  refusal_ = problem;
  events_.note({Level::error, cat(problem, "; ", policy_.meanwhile, ", but this ", policy_.role,
                                  " dials no more until it is restarted")});
  hang_up();
  if (events_.gave_up) events_.gave_up();
}

}  // namespace fleet::discovery
