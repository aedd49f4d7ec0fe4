// One target for each kind of input that we parse. FUZZ_TARGET names it; scripts/fuzz.sh runs them all.

#include <cstdlib>
#include <filesystem>
#include <set>

#include "base/text.h"
#include "chunks/manifest.h"
#include "config/agent_config.h"
#include "config/config_file.h"
#include "config/console_template.h"
#include "evidence/core_file.h"
#include "import/agones.h"
#include "io/process.h"
#include "net/proxies.h"
#include "net/sha256.h"
#include "rcon/dialect.h"
#include "rcon/player_count.h"
#include "sdk_gamelift/codec.h"
#include "sdk_grpc/methods.h"
#include "sdk_grpc/service.h"
#include "sdk_http/routes.h"
#include "sdk_http/view_json.h"
#include "sdk_playfab/routes.h"
#include "service/allocation/agones_request.h"
#include "service/api/allocator_messages.h"
#include "service/api/apps.h"
#include "service/api/selection.h"
#include "service/matchmaker/match.h"
#include "service/planner/plan.h"
#include "service/players/tokens.h"
#include "service/providers/kubernetes/cluster_provider.h"
#include "service/providers/kubernetes/manifest.h"
#include "service/providers/kubernetes/objects.h"
#include "service/providers/nodes/node_provider.h"
#include "service/providers/nodes/node_reports.h"
#include "service/registry/verdict.h"
#include "support/model_agent.h"
#include "support/model_node.h"
#include "support/wire.h"
#include "wire/blobs.h"
#include "wire/matches.h"

namespace {

using namespace fleet;

constexpr Time kNow{1'790'000'000s};

void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

// "METHOD TARGET\nBODY", as the tests write their seeds.
sdk_http::Request request_of(std::string_view input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  const size_t space = std::min(line.find(' '), line.size());
  return {line.substr(0, space), trim(line.substr(space)), input.substr(line.size()), std::nullopt,
          [] { return false; }};
}

// Whatever an agent has been through, Discovery must be able to read its status, and the game its view.
void check_outputs(const session::Server& server) {
  const auto frame = Json::parse(to_json(server.status()).dump());
  require(frame && read_json(*frame, wire::read_status) && Json::parse(*sdk_http::json_of(server.view())));
}

// A server in a match.
struct Sidecar {
  // The input's length picks one of the profiles that have Agones's calls.
  explicit Sidecar(std::string_view input) : Sidecar(static_cast<config::Profile>(input.size() % 2)) {}
  explicit Sidecar(config::Profile profile, const RawJson& context = {})
      : server({.fleet_member = true},
               {.counters = {{"sessions", 1}, {"rooms", 10, 1}},
                .lists = {{"guests", {3, {"ann"}}}, {"players", {2}}},
                .integration = {.profile = profile, .require_ready = false},
                .health = {.check = config::Check::process}},
               kNow) {
    access(&session::Server::boot);
    const wire::Allocate match{AllocationId("a1"), {{"sessions", 1}}, context, false, {{"ann", "psess-1"}}};
    access([&](session::Server& booted) { require(static_cast<bool>(booted.allocate(match))); });
  }

  session::Server server;
  sdk::Watchers watchers;
  const session::Access access{[this](const session::Server::Event& event) {
    for (const session::Effect& effect : server.step(kNow, event)) {
      const auto* changed = std::get_if<session::ViewChanged>(&effect);
      if (const Task wake = changed != nullptr ? watchers.push(changed->view) : nullptr) {
        wake();
      }
    }
  }};
  const sdk::Call call{access, watchers, [] { return false; }};
};

// As all that a client sends, and as one call's messages, of which the first byte picks the method.
void fuzz_grpc(std::string_view input) {
  static io::Loop loop;
  Sidecar sidecar(input);
  const grpc::Service service = sdk_grpc::make_service({loop, sidecar.access, sidecar.watchers});
  if (input.starts_with("PRI")) {
    grpc::Session client(service, [] {});
    for (size_t at = 0; at < input.size() && client.receive(input.substr(at, 100)); at += 100) {
      std::string output;
      client.write_to(output, SIZE_MAX);
      client.all_sent();
      loop.post([] { loop.stop(); });
      loop.run();
    }
  } else if (!input.empty()) {
    const sdk_grpc::Method& method = sdk_grpc::methods()[static_cast<uint8_t>(input[0]) % sdk_grpc::methods().size()];
    std::ignore = invoke(method, sidecar.call, input.substr(1));
    const auto rpc = service.open({std::string(method.path)}, {});
    if ((*rpc)->receive(input.substr(1))) std::ignore = (*rpc)->finish();
  }
  check_outputs(sidecar.server);
}

void fuzz_sdk(std::string_view input) {
  Sidecar sidecar(input);
  for (const std::string_view one : split(input, '~')) {
    const sdk_http::Response response = sdk_http::answer(request_of(one), sidecar.call);
    require(response.watcher || Json::parse(response.body));
  }
  check_outputs(sidecar.server);
}

// The first piece is the match's context too, if it can be one.
RawJson context_in(std::string_view input) {
  const auto context = Json::parse(input.substr(0, input.find('~')));
  return {context && context->as<Json::Object>() != nullptr ? context->dump() : "{}"};
}

// No fuzzer would come upon the session's id, so each request is given it.
void fuzz_gamelift(std::string_view input) {
  Sidecar sidecar(config::Profile::gamelift, context_in(input));
  sdk_gamelift::Codec codec({7777});
  codec.answer(sidecar.call, R"({"Action": "ActivateServerProcess", "RequestId": "first"})");
  codec.answer(sidecar.call, R"({"Action": "HeartbeatServerProcess", "RequestId": "second", "HealthStatus": true})");
  const Json arn = (*Json::parse(codec.take_news(sidecar.call).at(0)))["GameSessionId"];
  for (const std::string_view one : split(input, '~')) {
    auto request = Json::parse(one);
    const bool is_object = request && request->as<Json::Object>() != nullptr;
    const std::string text =
        is_object ? request->set("GameSessionId", arn).set("GameSessionArn", arn).dump() : std::string(one);
    require(static_cast<bool>(Json::parse(codec.answer(sidecar.call, text).message)));
    for (const std::string& push : codec.take_news(sidecar.call)) require(static_cast<bool>(Json::parse(push)));
  }
  check_outputs(sidecar.server);
}

void fuzz_playfab(std::string_view input) {
  Sidecar sidecar(config::Profile::playfab, context_in(input));
  for (const std::string_view one : split(input, '~')) {
    const sdk_http::Request beat{"PATCH", "/v1/sessionHosts/a", one, std::nullopt, [] { return false; }};
    const auto response = sdk_playfab::answer(beat, sidecar.call, 0ms);
    require(response && Json::parse(response->body));
  }
  check_outputs(sidecar.server);
}

// What Discovery has accepted, its agent must be able to read.
void fuzz_agones_request(const Json& body, std::string_view input) {
  const auto request = read_json(body, service::read_agones_request);
  if (!request) return;
  const wire::Select select{AllocationId("a2"), AllocationId("a1"), request->selectors.back(), request->actions};
  require(static_cast<bool>(wire::read_request(*wire::parse_frame(wire::to_json(select).dump()))));
  Sidecar sidecar(input);
  sidecar.access(&session::Server::ready);
  sidecar.access([&](session::Server& server) {
    if (const wire::Reply receipt = server.select(select)) api::write_allocation_response(*receipt);
  });
  check_outputs(sidecar.server);
}

void fuzz_allocator(std::string_view input) {
  if (const auto request = api::read_allocation_request(input)) fuzz_agones_request(*request, input);
}

// What Discovery has accepted, it must be able to store and to plan for, and a node to read.
// What Discovery makes, it must know again when the cluster shows it.
void check_pod(const wire::StartRequest& start_request) {
  const kubernetes::Settings settings;
  kubernetes::HostPorts ports(settings.ports);
  const auto pod = kubernetes::make_pod(settings, "app", {}, start_request, ports);
  if (pod) {
    require(kubernetes::read_pod(*pod).app == "app");
  }
}

void fuzz_deployment(const Json& body) {
  const auto file = read_json(body, [](const Field& top) {
    planner::DeploymentFile read = planner::read_deployment_file(top);
    const auto check = read.server_template.pod ? kubernetes::check_pod_file : nodes::check_node_file;
    check(top, read);
    return read;
  });
  if (!file) {
    return;
  }
  planner::Deployment deployment;
  deployment.apply(*file, kNow);
  const auto stored =
      read_json(*Json::parse(to_json(deployment).dump(), Json::kMaxEnvelopeDepth), planner::read_deployment);
  require(stored && stored->serving().server_template == file->server_template);
  const wire::StartRequest start_request{
      wire::LaunchId(Random(1).uuid()), {ServerId("a"), file->name, 1}, file->server_template, "token"};
  if (start_request.server_template.pod) {
    return check_pod(start_request);
  }
  require(static_cast<bool>(read_json(*wire::parse_frame(to_json(start_request).dump()), wire::read_start_request)));

  planner::FleetState fleet;
  fleet.set_deployment(file->name, *stored);
  fleet.set_node(wire::NodeId("n"), planner::NodeRecord{.location = "east", .capacity = 4, .owner = "us"}, kNever,
                 kNow);
  planner::PlannerMemory memory;
  require(planner::plan(fleet, {}, memory, kNow).starts.size() <= 4);
}

void fuzz_discovery(std::string_view input) {
  const sdk_http::Request request = request_of(input);
  const wire::Meta meta = {{"xp", "10"}, {"mode", "ctf"}, {"location", "eu"}};
  service::ServerIndex index;
  index.put(
      {.identity = {ServerId("a")}, .status = {.lifecycle = {wire::State::ready, wire::Reason::none}, .meta = meta}});
  Warnings warnings;
  if (const auto query = api::read_list_query(parse_query(request.target), warnings)) {
    service::list_servers({&index}, *query);
  }
  net::TrustedProxies proxies;
  if (proxies.add(request.method)) {
    proxies.client_of("192.0.2.1", request.body);
  }

  const auto body = Json::parse(request.body, Json::kMaxDepth, {"context"});
  if (!body) {
    return;
  }
  fuzz_deployment(*body);
  // No value makes two commands of one.
  const auto command = config::fill_console_template("map {context.map}", *body);
  require(!command || command->find_first_of(";\n\r") == std::string::npos);
  Warnings ignored;
  if (const auto selection =
          read_json(*body, [&](const Field& field) { return api::read_selection(field, ignored); })) {
    service::pick_for_quick_join({&index}, *selection, {});
  }
  fuzz_agones_request(*body, input);
  const auto ticket = read_json(*body, matchmaker::read_ticket);
  if (!ticket || ticket->id.empty()) {
    return;
  }
  const auto stored = Json::parse(to_json(*ticket).dump(), Json::kMaxEnvelopeDepth, {"context"});
  require(stored && read_json(*stored, matchmaker::read_ticket));
  const wire::Identity identity;
  matchmaker::Ticket twin = *ticket;
  twin.id = TicketId(ticket->id.str() == "twin" ? "other" : "twin");
  const std::vector<matchmaker::Host> hosts = {{&identity, &meta, "eu", 1}};
  for (const matchmaker::Match& match : matchmaker::plan({&*ticket, &twin}, hosts, kNow).matches) {
    require(match.context().dump().size() <= wire::kMaxMatchContextBytes);
  }
}

void fuzz_frames(std::string_view input) {
  if (const auto frame = wire::parse_frame(input)) {
    if (const auto hello = read_json(*frame, wire::read_hello)) {
      service::Server server{.identity = hello->server, .status = hello->status, .updated_at = kNow};
      for (const Json& exit : hello->exits.items()) {
        server.add_exit(wire::read_exit(exit));
      }
      require(static_cast<bool>(read_json(*Json::parse(to_json(server).dump()), service::read_server)));
      service::ServerIndex index;
      for (int again = 0; again < 2; ++again) {
        index.put(server);
      }
      std::ignore = server.open_seats(kNow);
    }
    std::ignore = read_json((*frame)["status"], wire::read_status);
    std::ignore = read_json(*frame, wire::read_start_request);
    for (const Json& report : (*frame)["matches"].items()) {
      if (const auto read = read_json(report, wire::read_match_report)) std::ignore = service::Verdict::on(*read);
    }
    std::ignore = read_json(*frame, wire::read_launch_exit);
    if (const auto hello = read_json(*frame, wire::read_node_hello)) {
      planner::NodeRecord record{.status = hello->status};
      for (const wire::SlotStatus& slot : hello->slots) {
        if (slot.state != wire::SlotState::idle) {
          record.occupied[slot.id] = slot;
        }
      }
      require(static_cast<bool>(read_json(*Json::parse(to_json(record).dump()), planner::read_node_record)));
    }
  }

  test::World world;
  test::Process process(world);
  const auto wire = std::make_shared<test::Wire>(world, [] { return 0ms; });
  const auto discovery = wire->end(1);
  const test::ModelAgent agent(process, "gs-1", {}, 1,
                               {.dial = [&](const auto& done) { process.post([&, done] { done({wire->end(0)}); }); }});
  discovery->start(
      {[](std::string_view text) { require(static_cast<bool>(Json::parse(text, 2 * Json::kMaxEnvelopeDepth))); },
       [](bool) {}, [](uint16_t, const std::string&) {}});
  world.run_for(0ms);
  discovery->send(R"({"type": "welcome"})");
  for (const std::string_view one : split(input, '~')) {
    discovery->send(std::string(one));
  }
  world.run_for(1s);
  check_outputs(agent.server());
}

// Each frame comes from the controller and from a plugin. Discovery must be able to read all that the node then says.
void fuzz_node(std::string_view input) {
  std::ignore = wire::read_event_post(input);
  test::ModelNode node(input.size() % 2 == 0);
  const wire::LaunchId id = node.launch({{"idle_shutdown_seconds", 30}});
  test::ModelNode::Peer& plugin = node.connect_plugin(id);
  for (const std::string_view one : split(input, '~')) {
    plugin.socket->send(std::string(one));
    node.controller().socket->send(std::string(one));
    if (auto frame = wire::parse_frame(one)) node.controller().send(frame->set("allocation_id", id));
    for (size_t kind = 0; kind < node::ankor::kJobKinds.size(); ++kind) {
      node.job_runner.finish(static_cast<node::ankor::JobKind>(kind), {.last_lines = {std::string(one)}});
    }
    node.world.run_for(2s);
  }
  node.world.run_for(1min);
  for (const test::ModelNode::Peer& controller : node.controllers) {
    const auto hello = read_json(controller.frames.at(0), wire::read_node_hello);
    require(static_cast<bool>(hello));
    nodes::NodeReports reports(*hello, controller.frames[0], {});
    for (const Json& frame : controller.frames) require(static_cast<bool>(reports.take(frame)));
    if (const auto frame = wire::parse_frame(input)) std::ignore = reports.take(*frame);
    require(static_cast<bool>(Json::parse(reports.describe().dump(), 2 * Json::kMaxEnvelopeDepth)));
  }
}

// As a whole token, and as the claims of one that is rightly signed, which no fuzzer would come upon.
void fuzz_token(std::string_view input) {
  constexpr std::string_view kSecret = "a secret that no test signs with";
  static const players::TokenSettings settings =
      read_json(*Json::parse(R"({"playerTokens": {"anonymous": true, "publicKeys": [{"crv": "P-256",
      "x": "axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY", "y": "T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU"}]}})"),
                players::read_settings)
          ->tokens;
  require(!players::check_token(input, "dev", settings, kSecret, kNow));

  const auto encoded = [](std::string_view bytes) {
    std::string text = net::base64_of(bytes);
    std::ranges::replace(text, '+', '-');
    std::ranges::replace(text, '/', '_');
    return text.substr(0, text.find('='));
  };
  const std::string text = cat(encoded(R"({"alg": "HS256"})"), ".", encoded(input));
  const auto player =
      players::check_token(cat(text, ".", encoded(net::hmac_sha256(kSecret, text))), "dev", settings, kSecret, kNow);
  require(!player || (player->starts_with("anon:") && printable(*player) == *player));
}

void fuzz_config(std::string_view input) {
  std::ignore = api::read_apps(input);
  if (const auto file = config::read_config(input)) {
    require(static_cast<bool>(config::read_config(to_json(*file).pretty())));
  }
  if (const auto json = Json::parse(input); json && config::validate_agent_config(*json)) {
    require(!config::overlay({}, {}, *json, [](const config::Config&) { return Result<>(); }).error);
  }
}

// What is imported must deploy, and make a pod.
void fuzz_import(std::string_view input) {
  const auto imported = import::from_agones({{"input", std::string(input)}}, "");
  if (imported) {
    fuzz_deployment(imported->deployment);
  }
}

void fuzz_console(std::string_view input) {
  static const rcon::PlayerCount players({});
  bool bots_are_apart = false;
  const std::array dialects = {rcon::make_source("pw", {}),
                               rcon::make_source("pw", {.echoes_ids = false, .overstates_size = true}),
                               rcon::make_quake3("pw"), rcon::make_econ("pw", "NONCE"), rcon::make_a2s(bots_are_apart)};
  for (const auto& dialect : dialects) {
    dialect->ask("status");
    for (const std::string_view piece : split(input, '~')) {
      const rcon::NextStep turn = dialect->receive(piece);
      if (!turn.outcome) {
        continue;
      }
      if (!*turn.outcome) {
        break;
      }
      players.read(**turn.outcome);
      dialect->ask("status");
    }
  }
  players.read(input);
}

// What is accepted has one spelling, and so one id, and puts nothing outside its build or behind a link.
void fuzz_manifest(std::string_view input) {
  const auto manifest = chunks::read_manifest(input);
  if (!manifest) return;
  require(encode(*manifest) == input);
  std::set<std::filesystem::path> folders = {"build"};
  for (const chunks::Entry& entry : manifest->entries) {
    const std::filesystem::path path = "build/" + entry.path;
    require(path.native() == path.lexically_normal().native() && folders.contains(path.parent_path()));
    if (entry.kind == chunks::Entry::Kind::folder) folders.insert(path);
  }
}

// As a blob that a node is sent, and as a file that is pushed.
void fuzz_chunks(std::string_view input) {
  std::ignore = wire::read_build_index(input);
  if (const auto bytes = chunks::decompress(input, chunks::kMaxChunkBytes)) {
    const chunks::Chunk chunk{chunks::hash_of(*bytes), static_cast<uint32_t>(bytes->size())};
    require(chunk.unpack(input) == bytes && !chunk.unpack(input.substr(1)));
  }
  std::string frame;
  chunks::compress_onto(frame, input.substr(0, chunks::cut(input)));
  require(chunks::decompress(frame, chunks::kMaxChunkBytes) == input.substr(0, chunks::cut(input)));
}

// The game writes its own core.
void fuzz_core(std::string_view input) {
  std::ignore = evidence::read_core_header(input);
  require(!evidence::glob_of_core_pattern(input).starts_with('/'));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  static const auto target =
      std::map<std::string, void (*)(std::string_view)>{
          {"sdk", fuzz_sdk},           {"grpc", fuzz_grpc},           {"gamelift", fuzz_gamelift},
          {"playfab", fuzz_playfab},   {"allocator", fuzz_allocator}, {"discovery", fuzz_discovery},
          {"frames", fuzz_frames},     {"config", fuzz_config},       {"console", fuzz_console},
          {"import", fuzz_import},     {"node", fuzz_node},           {"token", fuzz_token},
          {"manifest", fuzz_manifest}, {"chunks", fuzz_chunks},       {"core", fuzz_core}}
          .at(io::environment("FUZZ_TARGET"));
  target({bytes, size});
  return 0;
}
