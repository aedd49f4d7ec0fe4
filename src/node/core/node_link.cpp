#include "node/core/node_link.h"

#include <algorithm>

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
                .welcomed = [this](const Json&) { welcome(); },
                .request = [this](const Json& frame, const Respond& respond) { answer(frame, respond); },
                .notice = [this](const Json& frame) { notice(frame); },
                .gave_up = host_.gave_up},
               seed),
      outbox_(scheduler, dialler_,
              [this](const std::string& id) {
                unreceipted_exits_.emplace(id);
                receipt_.at(receipt_asked_at_ + kReceiptGap, [this] { ask_for_receipt(); });
              }),
      slots_(scheduler, machine, host_.config, host_.spare_ports, std::move(earlier),
             {.check_available =
                  [this](const wire::StartRequest& start_request) { return check_available(start_request); },
              .run_launched = [this](const SlotOccupant& occupant) { extension_->run_launched(occupant); },
              .changed = [this](const std::string& slot) { slot_changed(slot); },
              .exited = [this](const wire::LaunchExit& exit) { exited(exit); },
              .note = host_.note}) {}

void NodeLink::start(LinkExtension& extension) {
  extension_ = &extension;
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
    if (hello.exits.size() < wire::kMaxOfflineExits && bytes <= wire::kMaxFrameToDiscovery / 2) {
      hello.exits.push_back(exit);
      exits_in_hello_.insert(exit.launch);
    } else {
      report_exit(exit);
    }
  }
  return Json{{"type", "hello"}, {"config", to_json(config, host_.sha256)}}
      .merge(extension_->hello_fields(host_.identity))
      .merge(extension_->status_fields())
      .merge(to_json(hello));
}

void NodeLink::welcome() {
  slots_.forget_exits(exits_in_hello_);
  outbox_.flush();
  host_.welcomed();
}

void NodeLink::notice(const Json& frame) {
  extension_->notice(frame);
  host_.notice(frame);
}

void NodeLink::exited(const wire::LaunchExit& exit) {
  report_exit(exit);
  extension_->exited(exit);
  host_.exited(exit);
  announce_change();
}

void NodeLink::report_exit(const wire::LaunchExit& exit) {
  outbox_.put(Lane::exits, exit.launch.str(), Json{{"type", "server_exited"}}.merge(to_json(exit)));
}

// An exit that was written may still be lost with its socket, so it is kept until a pong shows that it was read.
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

void NodeLink::announce_change() {
  report_status();
  host_.changed();
}

void NodeLink::report_status() {
  const Json now = extension_->status_fields().merge(to_json(status()));
  if (now == reported_status_) return;
  reported_status_ = now;
  outbox_.put(Lane::statuses, "", Json{{"type", "node_status"}}.merge(now));
}

Result<> NodeLink::check_available(const wire::StartRequest& start_request) {
  if (const auto maintenance = extension_->maintenance()) return maintenance->refusal();
  report_status();  // The disk may have filled, or have been cleared.
  if (const std::string why = machine_.status().unavailable; !why.empty()) return Error{why, "node_unavailable"};
  return start_request.launch ? extension_->admit_run() : Result<>();
}

void NodeLink::answer(const Json& frame, const Respond& respond) {
  const Respond bounded = [this, respond](const wire::Reply& reply) {
    respond(reply ? reply : Error{wire::as_detail(slots_.redacted(reply.error().message)), reply.error().code});
  };
  const std::string& type = frame["type"].text();
  if (std::ranges::count(kRequests, type) == 0) {
    return respond(Error{"this node does not know that request", "unsupported_request"});
  }
  if (type == "start_server") return start_server(frame, bounded);
  if (type == "stop_server") return stop_server(frame, bounded);
  if (type == "set_config") return set_config(frame, bounded);
  if (type == "reserve_slot") return bounded(reserve_slot(frame));
  if (type == "keep_builds") return bounded(keep_builds(frame));
  extension_->answer(frame, bounded);
}

void NodeLink::start_server(const Json& frame, const Respond& respond) {
  auto start_request = read_request(frame, wire::read_start_request);
  if (!start_request) return respond(start_request.error());
  std::optional<RunRecord> run;
  if (start_request->launch) {
    Result<RunRecord> prepared = extension_->prepare_run(*start_request->launch);
    if (!prepared) return respond(prepared.error());
    run = std::move(*prepared);
  }
  slots_.start(*start_request, std::move(run), [respond, id = start_request->id](const Result<std::string>& slot) {
    respond(slot ? wire::Reply(Json{{"allocation_id", id}, {"slot_id", *slot}}) : slot.error());
  });
}

void NodeLink::stop_server(const Json& frame, const Respond& respond) {
  const auto id = read_request(frame, wire::read_launch_id);
  if (!id) return respond(id.error());
  // A run cannot be stopped when idle, since its agent cannot see who is on a plugin's game.
  const bool when_idle = frame["fleet"]["when_idle"].is_true();
  if (when_idle && extension_->has_run(*id)) {
    return respond(Error{"when_idle is for a deployment's server", "invalid_request"});
  }
  slots_.stop(*id, when_idle ? Stop::when_idle : Stop::now, [respond, id](const Result<>& stopped) {
    respond(stopped ? wire::Reply(Json{{"allocation_id", *id}}) : stopped.error());
  });
}

void NodeLink::set_config(const Json& frame, const Respond& respond) {
  const Config before = slots_.config();
  const auto config = read_request(frame, [&](const Field& top) {
    if (!top["config"]) top["config"].fail("is required");
    return read_edit(top["config"], before, Author::controller);
  });
  if (!config) return respond(config.error());
  const Result<> applied = slots_.configure(*config, [&] {
    outbox_.resize(config->slots.size());
    for (const SlotConfig& slot : before.slots) {
      const SlotConfig* now = config->find(slot.id);
      if (now == nullptr) outbox_.withdraw(Lane::statuses, slot.id);
      if (now == nullptr || now->token != slot.token) reported_slots_.erase(slot.id);
    }
    respond(to_json(*config, host_.sha256));
  });
  if (!applied) return respond(applied.error());
  extension_->config_changed();
  announce_change();
  if (config->controller == before.controller) return;
  host_.note({Level::info, "the controller has moved this node to " + config->controller.url_of("").origin()});
  dialler_.move();
}

wire::Reply NodeLink::reserve_slot(const Json& frame) {
  const auto slot = read_request(frame, [](const Field& top) { return wire::read_slot_id(top["slot_id"]); });
  const Result<> reserved = slot ? slots_.reserve(*slot) : slot.error();
  return reserved ? wire::Reply(Json{{"slot_id", *slot}}) : reserved.error();
}

wire::Reply NodeLink::keep_builds(const Json& frame) {
  constexpr size_t kMaxBuilds = 4096;
  const auto hashes = read_request(frame, [](const Field& top) {
    if (!top["sha256"]) top["sha256"].fail("is required");
    return top["sha256"].texts(kMaxBuilds, kMaxIdLength);
  });
  if (!hashes) return hashes.error();
  slots_.want_builds({hashes->begin(), hashes->end()});
  return {};
}

}  // namespace fleet::node
