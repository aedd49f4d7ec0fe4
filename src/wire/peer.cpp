#include "wire/peer.h"

#include "base/text.h"
#include "wire/reports.h"

namespace fleet::wire {

Peer::Peer(Scheduler& scheduler, Dialect dialect, std::unique_ptr<MessageSocket> socket, Events events)
    : scheduler_(scheduler),
      dialect_(dialect),
      socket_(std::move(socket)),
      events_(std::move(events)),
      timer_(scheduler) {
  socket_->start(
      {.message = [this](std::string_view text) { receive(text); },
       .pulse =
           [this](bool is_pong) {
             if (admit_frame(is_pong) && is_pong && ponged_) std::exchange(ponged_, nullptr)(Reply());
           },
       .closed = [this](uint16_t code, const std::string& reason) { end(cat("closed with ", code, " ", reason)); }});
  timer_.after(kHelloTimeout, [this] { close("hello_timeout"); });
}

bool Peer::admit_frame(bool is_pong) {
  heard_at_ = scheduler_.now();
  if (watch_) watch_->heard(is_pong);
  if (free_frames_ > 0) {
    --free_frames_;
  } else if (budget_.take(heard_at_) > 0ms) {
    close("rate_limited");
    return false;
  }
  return true;
}

void Peer::receive(std::string_view text) {
  if (!admit_frame()) return;
  const auto frame = parse_frame(text);
  if (!frame) return;
  const std::string& type = (*frame)["type"].text();
  if (type == "reply") {
    const Json& id = (*frame)["reply_to"];
    const auto open = open_requests_.extract(parse_integer(id.text()).value_or(id.integer()));
    if (watch_ && open_requests_.empty()) watch_->set_owes_reply(false);
    if (open && open.mapped()) open.mapped()(read_reply(*frame));
  } else if (type != "hello") {
    if (greeted_) std::function(events_.report)(*frame);  // A copy, since the handler may destroy us.
  } else if (greeted_) {
    close("duplicate_hello");
  } else {
    greeted_ = true;
    if (events_.hearing) watch_.emplace(scheduler_, *socket_, dialect_.ping_period, events_.hearing);
    watch_silence();
    std::function(events_.hello)(*frame);
  }
}

void Peer::watch_silence() {
  const Seconds limit = dialect_.silence_limit;
  if (scheduler_.now() >= heard_at_ + limit) return end(cat("it was silent for ", limit.count(), " s"));
  timer_.at(heard_at_ + limit, [this] { watch_silence(); });
}

void Peer::request(Json frame, Replied replied) {
  if (open_requests_.size() >= kMaxOpenRequests) {
    if (replied) replied(offline());
    return;
  }
  open_requests_[++last_id_] = std::move(replied);
  if (watch_) watch_->set_owes_reply(true);
  free_frames_ = std::min<int64_t>(free_frames_ + 2, 2 * kMaxOpenRequests);
  send(frame.add("id", dialect_.has_text_ids ? Json(cat(last_id_)) : Json(last_id_)));
}

void Peer::ping(Replied ponged) {
  // Whoever asked earlier is told that it lives, and asks again later.
  const Replied earlier = std::exchange(ponged_, std::move(ponged));
  if (earlier) earlier(Reply());
  socket_->ping();
}

void Peer::check() {
  if (watch_) watch_->check();
}

void Peer::refuse_hello(const std::string& why) {
  send({{"type", "hello_refused"}, {"reason", "invalid_hello"}, {"detail", why}});
  close("hello_refused");
}

void Peer::close(const std::string& reason, MessageSocket::Code code) {
  socket_->close(code, reason);
  end(reason);
}

void Peer::end(const std::string& why) {
  std::map<int64_t, Replied> open = std::move(open_requests_);
  open[0] = std::move(ponged_);
  std::function(events_.gone)(std::string(why));  // Copies, since the call may destroy us.
  for (const auto& [id, replied] : open) {
    if (replied) replied(lost());
  }
}

}  // namespace fleet::wire
