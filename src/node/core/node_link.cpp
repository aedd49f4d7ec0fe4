#include "node/core/node_link.h"

#include "base/text.h"
#include "wire/reports.h"

namespace fleet::node {

namespace {

constexpr std::string_view kImage = "fleet-node";  // There is no container, so the program stands in for both images.

Error invalid(const Error& why) { return {wire::as_detail(why.message), "invalid_request"}; }

}  // namespace

NodeLink::NodeLink(Scheduler& scheduler, Machine& machine, State earlier, Host host, uint64_t seed)
    : machine_(machine),
      host_(std::move(host)),
      dialler_(scheduler, kPolicy,
               {.dial = host_.dial,
                .note = host_.note,
                .hello = [this] { return hello(); },
                .welcomed = [this](const Json&) { welcome(); },
                .request = [this](const Json& frame, const Respond& respond) { answer(frame, respond); },
                .notice = host_.lease},
               seed),
      slots_(scheduler, machine, host_.layout, std::move(earlier),
             {.changed =
                  [this](size_t slot) {
                    report_slot(slot);
                    host_.slots_changed();
                  },
              .exited =
                  [this](const wire::LaunchExit& exit) {
                    report_exits();
                    host_.exited(exit);
                  },
              .note = host_.note}) {}

Json NodeLink::describe_config() const {
  const Layout& layout = slots_.layout();
  Json slots = Json::array();
  for (size_t slot = 0; slot < layout.slots; ++slot) {
    slots.push({{"id", slot_name(slot)},
                {"port", layout.port(slot, 0)},
                {"tv_port", layout.port(slot, 1)},
                {"gslt_hint", "0000000000"}});
  }
  const std::string& address = host_.identity.address;
  const bool is_ipv4 =
      !address.empty() && wire::address_type(address) == "ExternalIP" && split(address, '.').size() == 4;
  return {{"slots", std::move(slots)},      {"pinned_ip", is_ipv4 ? Json(address) : Json()},
          {"controller", host_.controller}, {"auto_update", false},
          {"memory_mb", nullptr},           {"demo_upload", nullptr}};
}

Json NodeLink::describe_install() const {
  return {{"cs2",
           {{"build_id", nullptr},
            {"latest_build_id", nullptr},
            {"image", kImage},
            {"image_id", nullptr},
            {"update", nullptr},
            {"image_update", nullptr}}},
          {"agent_update", nullptr}};
}

Json NodeLink::hello() {
  wire::NodeHello hello = host_.identity;
  hello.status = reported_ = machine_.status();
  for (size_t slot = 0; slot < slots_.layout().slots; ++slot) hello.slots.push_back(slots_.status(slot));
  unreported_slots_.clear();
  exits_in_hello_.clear();
  size_t bytes = 0;
  for (const wire::LaunchExit& exit : slots_.state().exits) {
    bytes += to_json(exit).dump().size();
    if (hello.exits.size() == wire::kMaxOfflineExits || bytes > wire::kMaxFrameToDiscovery / 2) break;
    hello.exits.push_back(exit);
    exits_in_hello_.insert(exit.launch);
  }
  return Json{
      {"type", "hello"},
      {"agent", {{"version", hello.version}, {"image", kImage}, {"image_id", "sha256:" + host_.binary_hash}}},
      {"host", host_.description},
      {"public_ip", nullptr},
      {"country", nullptr},
      {"config", describe_config()},
      {"demos", Json::array()},
      {"event_backlog", {{"servers", Json::array()}, {"server_count", 0}, {"event_count", 0}, {"reason", nullptr}}}}
      .merge(describe_install())
      .merge(to_json(hello));
}

void NodeLink::welcome() {
  slots_.exits_sent(exits_in_hello_);
  report_exits();
  for (const size_t slot : std::exchange(unreported_slots_, {})) report_slot(slot);
  report_status();
  host_.welcomed();
}

void NodeLink::report_exits() {
  if (!dialler_.online()) return;
  std::set<wire::LaunchId> sent;
  for (const wire::LaunchExit& exit : slots_.state().exits) {
    dialler_.report(Json{{"type", "server_exited"}}.merge(to_json(exit)));
    sent.insert(exit.launch);
  }
  slots_.exits_sent(sent);
}

void NodeLink::report_slot(size_t slot) {
  if (!dialler_.online()) unreported_slots_.insert(slot);
  dialler_.report(Json{{"type", "slot_status"}}.merge(to_json(slots_.status(slot))));
}

void NodeLink::report_status() {
  if (!dialler_.online()) return;
  const wire::NodeStatus status = machine_.status();
  if (std::exchange(reported_, status) == status) return;
  dialler_.report(Json{{"type", "node_status"}}.merge(describe_install()).merge(to_json(status)));
}

void NodeLink::answer(const Json& frame, const Respond& respond) {
  const std::string& type = frame["type"].text();
  if (type == "start_server") return start_server(frame, respond);
  if (type == "stop_server") return stop_server(frame, respond);
  if (type == "keep_builds") return keep_builds(frame, respond);
  respond(Error{"this node does not know that request", "unsupported_request"});
}

void NodeLink::start_server(const Json& frame, const Respond& respond) {
  if (const auto id = read_json(frame, wire::read_launch_id); id && frame["fleet"].is_null()) {
    return respond(Error{"this node runs only deployments", "cs2_not_installed"});
  }
  auto order = read_json(frame, wire::read_order);
  if (!order) return respond(invalid(order.error()));
  slots_.start(*order, [this, respond, id = order->id](const Result<size_t>& slot) {
    report_status();  // A refusal may have found the disk full.
    respond(slot ? wire::Reply(Json{{"allocation_id", id}, {"slot_id", slot_name(*slot)}}) : slot.error());
  });
}

void NodeLink::stop_server(const Json& frame, const Respond& respond) {
  const auto id = read_json(frame, wire::read_launch_id);
  if (!id) return respond(invalid(id.error()));
  slots_.stop(*id, frame["fleet"]["when_idle"].is_true() ? Stop::when_idle : Stop::now,
              [respond, id](const Result<>& stopped) {
                respond(stopped ? wire::Reply(Json{{"allocation_id", *id}}) : stopped.error());
              });
}

void NodeLink::keep_builds(const Json& frame, const Respond& respond) {
  constexpr size_t kMaxBuilds = 4096;
  const auto hashes = read_json(frame, [](const Field& top) {
    if (!top["sha256"]) top["sha256"].fail("is required");
    return top["sha256"].texts(kMaxBuilds, kMaxIdLength);
  });
  if (!hashes) return respond(invalid(hashes.error()));
  slots_.want_builds({hashes->begin(), hashes->end()});
  respond({});
}

}  // namespace fleet::node
