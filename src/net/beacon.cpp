#include "net/beacon.h"

#include <algorithm>

#include "net/address.h"

namespace fleet::net {

void Beacon::accept(HttpExchange& exchange, const std::string& address) {
  constexpr size_t kMaxFrameBytes = 64;
  const std::string household = household_of(address);
  if (std::cmp_greater_equal(std::ranges::count(visitors_, household, &Visitor::household), kMaxFromOneAddress)) {
    visitors_.erase(std::ranges::find(visitors_, household, &Visitor::household));
  } else if (!visitors_.empty() && visitors_.size() >= most_sockets_) {
    visitors_.pop_front();
  }
  const auto visitor = visitors_.emplace(visitors_.end(), scheduler_);
  const auto leave_after = [this, visitor](Millis time) {
    visitor->lifetime.after(time, [this, visitor] { visitors_.erase(visitor); });
  };
  const auto has_frames_left = [visitor, leave_after] {
    if (++visitor->frames == kMaxFrames + 1) leave_after(0ms);
    return visitor->frames <= kMaxFrames;
  };
  leave_after(kLifetime);
  visitor->household = household;
  visitor->socket = exchange.upgrade(kMaxFrameBytes);
  visitor->socket->start({.message =
                              [visitor, has_frames_left](std::string_view text) {
                                if (has_frames_left() && text == "ping") visitor->socket->send("pong");
                              },
                          .pulse = [has_frames_left](bool) { has_frames_left(); },
                          .closed = [leave_after](uint16_t, const std::string&) { leave_after(0ms); }});
}

}  // namespace fleet::net
