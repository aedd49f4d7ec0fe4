#pragma once

#include <array>
#include <deque>

#include "base/message_socket.h"
#include "support/world.h"

namespace fleet::test {

// One direction of a connection. Like TCP, it delivers in order or not at all.
class Lane {
 public:
  Lane(World& world, std::function<Millis()> delay) : world_(world), delay_(std::move(delay)) {}

  void send(Task arrive);
  void lead_to(const Process& reader) { inbox_ = reader.inbox(); }  // Nothing is read while that is paused.
  void stall(Millis duration) { busy_until_ = std::max(busy_until_, world_.now() + duration); }
  bool is_stalled() const { return busy_until_ > world_.now() + 300ms; }
  void drop_all() { sent_since_drop_ = std::make_shared<bool>(); }

 private:
  World& world_;
  std::function<Millis()> delay_;
  std::function<void(Task)> inbox_;
  Time busy_until_;
  std::shared_ptr<bool> sent_since_drop_ = std::make_shared<bool>();
};

// A WebSocket between two simulated processes.
class Wire : public std::enable_shared_from_this<Wire> {
 public:
  Wire(World& world, const std::function<Millis()>& delay) : lanes_{{{world, delay}, {world, delay}}} {}

  std::unique_ptr<MessageSocket> end(size_t side);  // 0 or 1, once each.

  void stall(size_t toward, Millis duration) { lanes_[toward].stall(duration); }
  void lead_to(size_t side, const Process& reader) { lanes_[side].lead_to(reader); }
  bool is_cut() const { return cut_; }
  void cut(std::array<bool, 2> notices);  // A side that does not notice only hears nothing more.

 private:
  class End;

  void deliver(size_t toward, std::function<void(MessageSocket::Events&)> event);

  std::array<Lane, 2> lanes_;
  std::array<std::shared_ptr<MessageSocket::Events>, 2> events_;
  bool cut_ = false;
};

}  // namespace fleet::test
