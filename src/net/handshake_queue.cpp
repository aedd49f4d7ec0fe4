#include "net/handshake_queue.h"

#include <sys/socket.h>
#include <array>

#include "net/tls.h"

namespace fleet::net {

HandshakeQueue::HandshakeQueue(io::Loop& loop, std::function<size_t()> room_for_links, Admit admit)
    : loop_(loop), room_for_links_(std::move(room_for_links)), admit_(std::move(admit)) {}

void HandshakeQueue::enter(io::Fd socket) {
  listen_to(silent_.insert(silent_.end(), {std::move(socket), loop_.now()}));
  if (!sweep_.armed()) sweep();
}

void HandshakeQueue::listen_to(Queue::iterator handshake) {
  std::array<char, 4096> first_bytes;  // NOLINT(*-member-init): only what arrives is read
  const ssize_t count = recv(handshake->socket.get(), first_bytes.data(), first_bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) {
    if (!handshake->watch) handshake->watch = std::make_unique<io::FdWatch>(loop_, handshake->socket.get());
    return handshake->watch->when_readable([this, handshake] { listen_to(handshake); });
  }
  const std::string_view hello(first_bytes.data(), std::max<ssize_t>(count, 0));
  Queue& queue = hello.find(kLinkProtocols) == std::string_view::npos ? callers_ : links_;
  handshake->watch.reset();
  handshake->since = loop_.now();
  queue.splice(queue.end(), silent_, handshake);
  while (links_.size() > std::max(room_for_links_(), kLeastRoomForLinks)) links_.pop_front();
  admit_soon();
}

void HandshakeQueue::admit_soon() {
  if (turn_.due() > loop_.now()) turn_.after(0ms, [this] { admit_next(); });
}

void HandshakeQueue::admit_next() {
  while (!under_way_->empty() && under_way_->begin()->second <= loop_.now()) under_way_->erase(under_way_->begin());
  const bool is_link = callers_.empty();
  Queue& queue = is_link ? links_ : callers_;
  if (queue.empty()) return;
  if (is_link && under_way_->size() >= kMaxLinksUnderWay) {
    return turn_.at(under_way_->begin()->second, [this] { admit_next(); });
  }
  io::Fd socket = std::move(queue.back().socket);
  queue.pop_back();
  admit_soon();
  if (io::has_hung_up(socket.get())) return;
  if (!is_link) return admit_(std::move(socket), nullptr);
  under_way_->emplace(++links_admitted_, loop_.now() + kLongestUnderWay);
  admit_(std::move(socket), [this, weak = std::weak_ptr(under_way_), number = links_admitted_] {
    if (const auto under_way = weak.lock(); under_way && under_way->erase(number) > 0) admit_soon();
  });
}

void HandshakeQueue::sweep() {
  for (Queue* queue : {&silent_, &callers_, &links_}) {
    const Time too_old = loop_.now() - (queue == &links_ ? kLinkTimeout : kCallerTimeout);
    while (!queue->empty() && queue->front().since <= too_old) queue->pop_front();
  }
  if (callers() + links_.size() > 0) sweep_.after(100ms, [this] { sweep(); });
}

}  // namespace fleet::net
