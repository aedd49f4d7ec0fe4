#include "service/api/stream_writers.h"

#include <algorithm>

#include "net/websocket.h"

namespace fleet::api {

StreamWriter::StreamWriter(std::shared_ptr<net::HttpExchange> exchange) : exchange_(std::move(exchange)) {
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

bool StreamWriter::is_open() { return is_open_ && (socket_ || exchange_->stream("")); }

void StreamWriter::cut() {
  backlog_.clear();
  backlog_bytes_ = 0;
  if (!is_open_) return;
  is_open_ = false;
  if (socket_) return socket_->close(MessageSocket::normal, "");
  exchange_->end_stream();
}

bool StreamWriter::pass_some_on() {
  constexpr size_t kEnough = 32 << 10;
  if (backlog_.empty() || (socket_ ? socket_->queued_bytes() > 0 : exchange_->is_backed_up())) return false;
  std::string lines;
  for (; !backlog_.empty() && lines.size() < kEnough; backlog_.pop_front()) lines += *backlog_.front();
  backlog_bytes_ -= lines.size();
  if (socket_) {
    socket_->send(std::move(lines));
  } else {
    exchange_->stream(lines);
  }
  return true;
}

std::shared_ptr<StreamWriter> StreamWriters::open(std::shared_ptr<net::HttpExchange> exchange) {
  return writers_.emplace_back(std::make_shared<StreamWriter>(std::move(exchange)));
}

Piece StreamWriters::share(std::string lines) {
  while (*bytes_ > kMaxBytes && !writers_.empty()) {
    StreamWriter& slowest = **std::ranges::max_element(writers_, {}, &StreamWriter::backlog_bytes_);
    if (slowest.backlog_.empty()) break;
    slowest.cut();
  }
  *bytes_ += lines.capacity();
  return {new std::string(std::move(lines)), [bytes = bytes_](const std::string* text) {
            *bytes -= text->capacity();
            delete text;
          }};
}

void StreamWriters::write(StreamWriter& writer, const Piece& piece) {
  if (writer.backlog_bytes_ > net::kMaxQueuedBytes) writer.cut();
  if (!writer.is_open_ || piece->empty()) return;
  writer.backlog_bytes_ += writer.backlog_.emplace_back(piece)->size();
  pass_on_in(1ms);
}

void StreamWriters::end(StreamWriter& writer) {
  writer.cut_at_ = scheduler_.now() + net::HttpServer::kWriteTimeout;
  pass_on_in(1ms);
}

void StreamWriters::pass_on_in(Millis delay) {
  if (scheduler_.now() + delay < timer_.due()) timer_.after(delay, [this] { pass_on(); });
}

void StreamWriters::pass_on() {
  constexpr size_t kWritesInATurn = 12;
  const Time now = scheduler_.now();
  size_t writes = 0;
  for (size_t left = writers_.size(); left > 0 && writes < kWritesInATurn; --left) {
    StreamWriter& writer = *writers_.front();
    writes += writer.pass_some_on() ? 1 : 0;
    if (!writer.is_open() || now >= writer.cut_at_ || (writer.cut_at_ != kNever && writer.backlog_.empty())) {
      writer.cut();
    }
    if (!writer.backlog_.empty()) pass_on_in(20ms);
    if (writer.is_open_) {
      writers_.splice(writers_.end(), writers_, writers_.begin());
    } else {
      writers_.pop_front();
    }
  }
  if (writes > 0) pass_on_in(1ms);
}

}  // namespace fleet::api
