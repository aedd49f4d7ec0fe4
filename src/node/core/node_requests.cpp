// How a node answers its controller's requests.

#include <algorithm>

#include "base/text.h"
#include "node/core/node_link.h"

namespace fleet::node {

Result<> NodeLink::check_available(const wire::StartRequest& start_request) {
  if (const auto maintenance = extension_->maintenance()) return maintenance->refusal();
  report_status();  // The disk may have filled, or have been cleared.
  if (const std::string why = status().unavailable; !why.empty()) return Error{why, "node_unavailable"};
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
  if (type == "find_image") return find_image(frame, bounded);
  if (type == "set_deadline") return bounded(set_deadline(frame));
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
      if (now == nullptr) outbox_.withdraw(Outbox::Lane::statuses, slot.id);
      if (now == nullptr || now->token != slot.token) reported_slots_.erase(slot.id);
    }
    respond(describe(*config, host_.sha256));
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
  const auto named = read_request(frame, [](const Field& top) {
    if (!top["sha256"]) top["sha256"].fail("is required");
    const std::vector<std::string> hashes = top["sha256"].texts(kMaxBuilds, kMaxIdLength);
    std::vector<wire::Build> ahead;
    for (const Field& one : top["fetch"].items(kMaxBuilds)) {
      const wire::Build& build = ahead.emplace_back(wire::read_build(one));
      if (!is_sha256(build.sha256) || std::ranges::count(hashes, build.sha256) == 0) one.fail("is not among sha256");
    }
    return std::pair(std::set(hashes.begin(), hashes.end()), ahead);
  });
  if (!named) return named.error();
  slots_.want_builds(named->first, named->second);
  return {};
}

wire::Reply NodeLink::set_deadline(const Json& frame) {
  const auto deadline =
      read_request(frame, [this](const Field& top) { return wire::read_deadline(top, scheduler_.now()); });
  if (!deadline) return deadline.error();
  take_deadline(*deadline);
  return {};
}

void NodeLink::find_image(const Json& frame, const Respond& respond) {
  const auto build = read_json(Json{{"image", frame["image"].text()}}, wire::read_build);
  if (!build) return respond(Error{build.error().message, "invalid_request"});
  machine_.find_image(build->image, [respond](const Result<std::string>& digest) {
    respond(digest ? wire::Reply(Json{{"sha256", *digest}}) : Error{digest.error().message, "failed"});
  });
}

}  // namespace fleet::node
