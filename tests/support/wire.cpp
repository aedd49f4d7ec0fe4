#include "support/wire.h"

#include <utility>

namespace fleet::test {

void Lane::send(Task arrive) {
  busy_until_ = std::max(busy_until_, world_.now() + delay_());
  Task read = [kept = std::weak_ptr(sent_since_drop_), arrive = std::move(arrive)] {
    if (!kept.expired()) arrive();
  };
  if (inbox_) read = std::bind_front(inbox_, std::move(read));
  world_.at(busy_until_, std::move(read));
}

class Wire::End final : public MessageSocket {
 public:
  End(std::shared_ptr<Wire> wire, size_t side) : wire_(std::move(wire)), side_(side) {}
  ~End() override {
    wire_->events_[side_] = nullptr;
    close(lost, "");
  }

  void start(Events events) override { wire_->events_[side_] = std::make_shared<Events>(std::move(events)); }
  size_t queued_bytes() const override { return 0; }

  void send(std::string message) override {
    if (!closed_) wire_->deliver(1 - side_, [message = std::move(message)](Events& far) { far.message(message); });
  }

  void ping() override {
    wire_->deliver(1 - side_, [wire = wire_, side = side_](Events& far) {
      wire->deliver(side, [](Events& near) { near.pulse(true); });
      far.pulse(false);
    });
  }

  void close(Code code, const std::string& reason) override {
    if (std::exchange(closed_, true)) return;
    for (const size_t side : {0, 1}) {
      wire_->deliver(side, [code, reason](Events& events) { events.closed(code, reason); });
    }
  }

 private:
  std::shared_ptr<Wire> wire_;
  size_t side_;
  bool closed_ = false;
};

std::unique_ptr<MessageSocket> Wire::end(size_t side) { return std::make_unique<End>(shared_from_this(), side); }

void Wire::deliver(size_t toward, std::function<void(MessageSocket::Events&)> event) {
  if (cut_) return;
  lanes_[toward].send([self = shared_from_this(), toward, event = std::move(event)] {
    if (const auto events = self->events_[toward]) event(*events);
  });
}

void Wire::cut(std::array<bool, 2> notices) {
  for (const size_t side : {0, 1}) {
    if (!cut_) lanes_[side].drop_all();
    if (notices[side]) deliver(side, [](MessageSocket::Events& events) { events.closed(MessageSocket::lost, ""); });
  }
  cut_ = true;
}

}  // namespace fleet::test
