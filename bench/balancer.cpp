#include "balancer.h"

#include <algorithm>

#include "discovery/dialler.h"
#include "wire/reports.h"

namespace fleet::bench {

Balancer::Balancer(io::Loop& loop, const std::string& host, const Words& ports, const net::TlsContext& tls)
    : loop_(loop) {
  for (const std::string& port : ports) {
    instances_.push_back({{*parse_url(cat(tls ? "https" : "http", "://", host, ":", port, wire::kSocketPath)),
                           tls,
                           {{"Authorization", cat("Bearer ", kToken)},
                            {std::string(wire::kProtocolHeader), std::string(wire::kProtocolVersion)}},
                           wire::kMaxFrameToAgent,
                           discovery::Dialler::kUpgradeTimeout}});
  }
}

void Balancer::dial(Done done) {
  waiting_.push_back(std::move(done));
  dial_next();
}

Balancer::Instance& Balancer::next_instance() {
  for (size_t tried = 0; tried < instances_.size(); ++tried) {
    Instance& instance = instances_[turn_++ % instances_.size()];
    if (is_in_rotation(instance)) return instance;
  }
  return instances_[turn_++ % instances_.size()];
}

void Balancer::dial_next() {
  if (waiting_.empty() || room_ == 0) return;
  --room_;
  Done done = std::move(waiting_.front());
  waiting_.pop_front();
  Instance& instance = next_instance();
  net::dial_websocket(loop_, instance.dial, [this, &instance, done = std::move(done)](Dialled outcome) {
    if (!outcome.socket) instance.passed_over_until = loop_.now() + 5s;
    if (outcome.socket ||
        std::ranges::none_of(instances_, [this](const Instance& one) { return is_in_rotation(one); })) {
      done(std::move(outcome));
    } else {
      waiting_.push_front(done);
    }
    ++room_;
    dial_next();
  });
}

}  // namespace fleet::bench
