// The routes that become WebSockets: for agents, nodes, and players who measure their latency.

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

// It answers with the refusal itself, if it gives nothing.
std::optional<service::Origin> admit_socket(const ApiCall& call, std::string_view header, std::string_view version) {
  Discovery& discovery = call.discovery;
  if (!speaks_protocol(call, header, version)) return std::nullopt;
  if (!call.exchange->wants_websocket()) {
    // Not 426, which would stop an agent for good: a proxy that drops upgrades can be mended.
    call.refuse_input({"this is a WebSocket"});
  } else if (!call.service.context.store.available()) {
    ++discovery.traffic.sockets_refused;
    call.answer(store::unavailable());
  } else if (discovery.room_for_links() == 0) {
    ++discovery.traffic.sockets_refused;
    discovery.full_warning.warn(call.service.context.now(), "refusing agents: all ", discovery.settings.limits.agents,
                                " sockets are taken; see ulimit -n");
    call.answer(Error{"this instance is full", "rate_limited"});
  } else {
    return service::Origin{.address = discovery.client_address(*call.exchange),
                           .is_untrusted_proxy = discovery.is_from_untrusted_proxy(*call.exchange),
                           .credential = call.principal.credential,
                           .token_name = call.principal.name,
                           .only_id = call.principal.machine};
  }
  return std::nullopt;
}

void accept_agent(const ApiCall& call) {
  if (auto origin = admit_socket(call, wire::kProtocolHeader, wire::kProtocolVersion)) {
    call.service.gateway.accept(call.app, call.exchange->upgrade(wire::kMaxFrameToDiscovery), std::move(*origin));
  }
}

void accept_node(const ApiCall& call) {
  if (auto origin = admit_socket(call, wire::kNodeProtocolHeader, wire::kNodeProtocolVersion)) {
    call.control.nodes.accept(call.app, call.exchange->upgrade(wire::kMaxFrameToDiscovery), std::move(*origin));
  }
}

void accept_beacon(const ApiCall& call) {
  if (!call.exchange->wants_websocket()) return call.refuse_input({"this is a WebSocket"});
  call.discovery.beacon.accept(*call.exchange, call.discovery.client_address(*call.exchange));
}

}  // namespace

bool speaks_protocol(const ApiCall& call, std::string_view header, std::string_view version) {
  if (wire::speaks(call.exchange->header(header), version)) return true;
  call.respond(failure(426, {cat("this Discovery speaks ", header, ": ", version.substr(0, version.find('.')), ".x")}));
  return false;
}

void accept_launched_agent(const ApiCall& call, const deployments::LaunchTokens::Holder& holder) {
  const auto address = call.control.scaling.address_of(holder.address);
  if (!address) return call.respond(failure(503, address.error()));
  auto origin = admit_socket(call, wire::kProtocolHeader, wire::kProtocolVersion);
  if (!origin) return;
  origin->only_id = call.principal.server;
  origin->players_address = *address;
  origin->deployment = holder.deployment;
  call.service.gateway.accept(call.app, call.exchange->upgrade(wire::kMaxFrameToDiscovery), std::move(*origin));
}

void add_socket_routes(RouteTable& table) {
  table.add("openNodeSocket", "GET", wire::kNodeSocketPath, may::kNode, accept_node)
      .does("The node socket: a WebSocket that speaks Ankor's protocol")
      .takes(Body::unread)
      .responds({101, "A WebSocket"})
      .refuses(426, "Another major version of the protocol");
  table.add("openAgentSocket", "GET", wire::kSocketPath, may::kAgent, accept_agent)
      .does("The agent socket")
      .takes(Body::unread)
      .responds({101, "A WebSocket"})
      .refuses(426, "Another major version of the protocol");
  table.add("openBeacon", "GET", "/v1/ping", may::kAnyone, accept_beacon)
      .does("The latency beacon: a WebSocket that answers the text `ping` with `pong`")
      .takes(Body::unread)
      .responds({101, "Upgraded"});
}

}  // namespace fleet::api
