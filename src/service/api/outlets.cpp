#include "service/api/outlets.h"

#include <algorithm>

#include "net/websocket.h"

namespace fleet::api {

Outlet::Outlet(std::shared_ptr<net::HttpExchange> exchange) : exchange_(std::move(exchange)) {
  constexpr size_t kMaxBytesHeard = 64;
  if (!exchange_->wants_websocket()) {
    exchange_->begin_stream("application/x-ndjson");
    return;
  }
  socket_ = exchange_->upgrade(kMaxBytesHeard);
  socket_->start({.message = [](std::string_view) {},
                  .pulse = [](bool) {},
                  .closed = [this](uint16_t, const std::string&) { is_open_ = false; }});
}

bool Outlet::is_open() { return is_open_ && (socket_ || exchange_->stream("")); }

void Outlet::cut() {
  backlog_.clear();
  backlog_bytes_ = 0;
  if (std::exchange(is_open_, false)) socket_ ? socket_->close(MessageSocket::normal, "") : exchange_->end_stream();
}

bool Outlet::pass_some_on() {
  constexpr size_t kEnough = 32 << 10;
  if (backlog_.empty() || (socket_ ? socket_->queued_bytes() > 0 : exchange_->is_backed_up())) return false;
  std::string lines;
  for (; !backlog_.empty() && lines.size() < kEnough; backlog_.pop_front()) lines += *backlog_.front();
  backlog_bytes_ -= lines.size();
  socket_ ? socket_->send(std::move(lines)) : void(exchange_->stream(lines));
  return true;
}

std::shared_ptr<Outlet> Outlets::open(std::shared_ptr<net::HttpExchange> exchange) {
  return outlets_.emplace_back(std::make_shared<Outlet>(std::move(exchange)));
}

Piece Outlets::share(std::string lines) {
  while (*bytes_ > kMaxBytes && !outlets_.empty()) {
    Outlet& slowest = **std::ranges::max_element(outlets_, {}, &Outlet::backlog_bytes_);
    if (slowest.backlog_.empty()) break;
    slowest.cut();
  }
  *bytes_ += lines.capacity();
  return {new std::string(std::move(lines)), [bytes = bytes_](const std::string* text) {
            *bytes -= text->capacity();
            delete text;
          }};
}

void Outlets::write(Outlet& outlet, const Piece& piece) {
  if (outlet.backlog_bytes_ > net::kMaxQueuedBytes) outlet.cut();
  if (!outlet.is_open_ || piece->empty()) return;
  outlet.backlog_bytes_ += outlet.backlog_.emplace_back(piece)->size();
  pass_on_in(1ms);
}

void Outlets::end(Outlet& outlet) {
  outlet.cut_at_ = scheduler_.now() + net::HttpServer::kWriteTimeout;
  pass_on_in(1ms);
}

void Outlets::pass_on_in(Millis delay) {
  if (scheduler_.now() + delay < timer_.due()) timer_.after(delay, [this] { pass_on(); });
}

void Outlets::pass_on() {
  constexpr size_t kWritesInATurn = 12;
  const Time now = scheduler_.now();
  size_t writes = 0;
  for (size_t left = outlets_.size(); left > 0 && writes < kWritesInATurn; --left) {
    Outlet& outlet = *outlets_.front();
    writes += outlet.pass_some_on() ? 1 : 0;
    if (!outlet.is_open() || now >= outlet.cut_at_ || (outlet.cut_at_ != kNever && outlet.backlog_.empty())) {
      outlet.cut();
    }
    if (!outlet.backlog_.empty()) pass_on_in(20ms);
    outlet.is_open_ ? outlets_.splice(outlets_.end(), outlets_, outlets_.begin()) : outlets_.pop_front();
  }
  if (writes > 0) pass_on_in(1ms);
}

}  // namespace fleet::api
