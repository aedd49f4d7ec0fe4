// What a node reports. Requests are in node_requests.cpp.

#include "node/core/node_link.h"

#include "base/codec.h"
#include "wire/reports.h"

namespace fleet::node {

using Lane = Outbox::Lane;

NodeLink::NodeLink(Scheduler& scheduler, Machine& machine, State earlier, Host host, uint64_t seed)
    : scheduler_(scheduler),
      machine_(machine),
      host_(std::move(host)),
      dialler_(scheduler, kPolicy,
               {.dial = host_.dial,
                .note = host_.note,
                .hello = [this] { return hello(); },
                .welcomed = [this](const Json& frame) { welcome(frame); },
                .request = [this](const Json& frame, const Respond& respond) { answer(frame, respond); },
                .notice = [this](const Json& frame) { notice(frame); },
                .gave_up = host_.gave_up},
               seed),
      outbox_(scheduler, dialler_,
              [this](const std::string& id) {
                if (id.empty() || sends_receipts_) return;
                unreceipted_exits_.emplace(id);
                receipt_.at(receipt_asked_at_ + kReceiptGap, [this] { ask_for_receipt(); });
              }),
      slots_(scheduler, machine, host_.config, host_.supply, std::move(earlier),
             {.check_available =
                  [this](const wire::StartRequest& start_request) { return check_available(start_request); },
              .run_launched = [this](const SlotOccupant& occupant) { extension_->run_launched(occupant); },
              .changed = [this](const std::string& slot) { slot_changed(slot); },
              .exited = [this](const wire::LaunchExit& exit) { exited(exit); },
              .finishers_changed = [this] { announce_change(); },
              .note = host_.note}) {}

void NodeLink::start(LinkExtension& extension) {
  extension_ = &extension;
  if (slots_.state().membership.identity.empty()) slots_.set_membership({.identity = host_.identity.instance_id});
  const Task dial = [this] { dialler_.start(); };
  first_dial_.after(kExtensionTimeout, dial);
  extension.start([this, dial] {
    if (first_dial_.armed()) first_dial_.after(0ms, dial);
  });
}

void NodeLink::stop(const std::string& signal, Task gone) {
  first_dial_.cancel();
  if (receipt_.armed()) ask_for_receipt();
  dialler_.say_goodbye(signal, [this, gone = std::move(gone)] {
    extension_->stop();
    gone();
  });
}

wire::NodeStatus NodeLink::status() {
  wire::NodeStatus status = machine_.status();
  status.unavailable = wire::as_detail(status.unavailable);
  status.finishers = slots_.finishers().describe();
  status.unsent = extension_->unsent();
  status.offer = host_.supply.size;
  status.reclaimed_at = reclaimed_at_.value_or(kNever);
  if (status.unavailable.empty() && status.finishers.size() >= Finishers::kMost) {
    status.unavailable = cat(status.finishers.size(), " of its servers have ended with files or results undelivered");
  }
  if (const auto maintenance = extension_->maintenance()) {
    status.code = "maintenance";
    status.operation = maintenance->operation;
    status.unavailable = maintenance->description;
  }
  return status;
}

Json NodeLink::hello() {
  const Config& config = slots_.config();
  outbox_.reset(config.slots.size());
  wire::NodeHello hello = host_.identity;

  hello.status = status();
  const Membership& membership = slots_.state().membership;
  hello.identity = membership.identity;
  hello.last_id = membership.id;
  hello.store_id = membership.store_id;
  reported_status_ = extension_->status_fields().merge(to_json(hello.status));
  reported_slots_.clear();
  for (const SlotConfig& slot : config.slots) {
    reported_slots_[slot.id] = to_json(hello.slots.emplace_back(slots_.status(slot.id)));
  }
  for (const auto& [slot, occupant] : slots_.state().occupants) {
    if (config.find(slot) == nullptr && !occupant.run) hello.former_slots.push_back(slots_.status(slot));
  }
  exits_in_hello_.clear();
  unreceipted_exits_.clear();
  size_t bytes = 0;
  for (const wire::LaunchExit& exit : slots_.state().exits) {
    bytes += to_json(exit).dump().size();
    if (hello.exits.size() < wire::kMaxOfflineExits && bytes <= wire::kMaxFrameToDiscovery / 4) {
      hello.exits.push_back(exit);
      exits_in_hello_.insert(exit.launch);
    } else {
      report_exit(exit);
    }
  }
  return Json{{"type", "hello"}, {"config", describe(config, host_.sha256)}}
      .merge(extension_->hello_fields(host_.identity))
      .merge(extension_->status_fields())
      .merge(to_json(hello));
}

void NodeLink::welcome(const Json& frame) {
  const std::string& store_id = frame["fleet"]["store_id"].text();
  sends_receipts_ = frame["fleet"]["sends_receipts"].is_true();
  slots_.set_membership({slots_.state().membership.identity, host_.identity.id, store_id.substr(0, kMaxIdLength)});
  slots_.forget_exits(exits_in_hello_);
  slots_.reuse().controller_connected();
  const auto deadline =
      read_json(frame["fleet"], [this](const Field& ours) { return wire::read_deadline(ours, scheduler_.now()); });
  if (deadline) take_deadline(*deadline);
  outbox_.flush();
  host_.welcomed();
}

// Each welcome repeats it, a little sooner or later, which is no news for a game.
void NodeLink::take_deadline(Time deadline) {
  if (std::chrono::abs(deadline - drain_deadline_) >= 1s) drain_deadline_ = deadline;
  if (reclaimed_at_) slots_.leave_by(std::min(drain_deadline_, *reclaimed_at_));
}

// The controller hears first, so that it sends no successor here.
void NodeLink::take_notice(Time reclaimed_at) {
  const std::optional<Time> before = std::exchange(reclaimed_at_, reclaimed_at);
  if (before == reclaimed_at) return;
  report_status();
  // Until a welcome, the deadline of a drain may be one that only the agents know.
  if (before || reclaimed_at != kNever || dialler_.online()) take_deadline(drain_deadline_);
}

void NodeLink::notice(const Json& frame) {
  if (frame["type"].text() == wire::kExitsKept) {
    const auto ids = decode<std::vector<wire::LaunchId>>(frame["allocation_ids"]);
    return slots_.forget_exits({ids.begin(), ids.end()});
  }
  extension_->notice(frame);
  host_.notice(frame);
}

void NodeLink::exited(const wire::LaunchExit& exit) {
  report_status();
  report_exit(exit);
  extension_->exited(exit);
  host_.exited(exit);
  announce_change();
}

void NodeLink::report_exit(const wire::LaunchExit& exit) {
  outbox_.put(Lane::exits, exit.launch.str(), Json{{"type", "server_exited"}}.merge(to_json(exit)));
}

// An exit that was written may still be lost with its socket. From a controller that sends no receipts, a pong shows
// at least that it was read.
void NodeLink::ask_for_receipt() {
  receipt_.cancel();
  receipt_asked_at_ = scheduler_.now();
  dialler_.when_read([this, ids = std::exchange(unreceipted_exits_, {})](bool was_read) {
    if (was_read) slots_.forget_exits(ids);
  });
}

void NodeLink::slot_changed(const std::string& slot) {
  const Json status = to_json(slots_.status(slot));
  if (status != reported_slots_[slot]) {
    reported_slots_[slot] = status;
    outbox_.put(Lane::statuses, slot, Json{{"type", "slot_status"}}.merge(status));
  }
  host_.changed();
}

void NodeLink::tick() {
  slots_.tick();
  report_status();
}

void NodeLink::announce_change() {
  report_status();
  host_.changed();
}

void NodeLink::report_status() {
  const Json now = extension_->status_fields().merge(to_json(status()));
  if (now == reported_status_) return;
  reported_status_ = now;
  outbox_.put(Lane::exits, "", Json{{"type", "node_status"}}.merge(now));
}

}  // namespace fleet::node
