#include "service/players/heartbeats.h"

#include "net/address.h"
#include "service/allocation/external_seats.h"

namespace fleet::players {

namespace {

using service::Key;
using service::Outcome;
using service::Principal;
using service::Server;

Key beat_key(const std::string& app, const ServerId& id) { return {"beat", app, id.str()}; }
Key verdict_key(const std::string& app, const Server& server) {
  return {server.external ? "beat_probe" : "agent_probe", app, server.identity.id.str()};
}

// What filters and sorts see of a meta.
wire::Meta texts_of(const RawJson& meta) {
  wire::Meta texts;
  const auto parsed = Json::parse_envelope(meta.text);
  if (!parsed) return texts;
  for (const auto& [key, value] : parsed->members()) {
    if (!value.is_null()) texts[key] = value.as<std::string>() != nullptr ? value.text() : value.dump();
  }
  return texts;
}

Json to_record(const Server& server) {
  const wire::CounterStatus players = server.counter(config::kPlayers);
  const service::HeartbeatInfo& external = *server.external;
  return {{"server", to_json(server.identity)}, {"players", players.count},
          {"capacity", players.capacity},       {"meta", external.meta},
          {"probe_port", external.probe_port},  {"source", external.source},
          {"trusted", external.is_trusted},     {"at", server.updated_at},
          {"credential", external.credential}};
}

Server from_record(const Field& record) {
  const service::HeartbeatInfo external{{record["meta"].json().dump()},
                                        static_cast<uint16_t>(record["probe_port"].integer(1, UINT16_MAX)),
                                        record["source"].json().text(),
                                        record["trusted"].boolean_or(false),
                                        record["credential"].json().text()};
  return {.identity = wire::read_identity(record["server"]),
          .status = {.meta = texts_of(external.meta),
                     .counters = {{std::string(config::kPlayers),
                                   {record["players"].json().integer(), record["capacity"].json().integer()}}}},
          .updated_at = record["at"].time(),
          .external = std::make_shared<service::HeartbeatInfo>(external)};
}

// With a deployment's name or a location, a stranger's server would draw the players who ask for the studio's own.
bool may_set(std::string_view key, const Principal& host) {
  if (host.has(service::Scope::allocate)) return true;
  if (key == "location") return host.is_trusted;
  return !wire::is_platform_key(key) && !key.starts_with("agones.dev/") && !key.starts_with("pingcore.io/");
}

// A game that has shipped cannot be mended, so a key that is not its to set is left out, and the server still listed.
RawJson read_meta(const Field& field, const Principal& host, Warnings& warnings) {
  if (!field) return {"{}"};
  RawJson meta = field.context(wire::kMaxMetaBytes);
  const auto parsed = Json::parse(meta.text);
  if (!parsed) {
    field.fail("is not valid: " + parsed.error().message);
    return {};
  }
  Json kept = Json::object();
  for (const auto& [key, value] : parsed->members()) {
    if (may_set(key, host)) {
      kept.add(key, value);
    } else if (warnings.size() < kMaxWarnings) {
      warnings.push_back(cat("meta.", key, " belongs to the platform, and is left out"));
    }
  }
  return kept.members().size() == parsed->members().size() ? meta : RawJson{kept.dump()};
}

void tally(wire::ByName<size_t>& counts, const Server& server, bool up) {
  const auto entry = counts.try_emplace(net::household_of(server.external->source)).first;
  up ? ++entry->second : --entry->second;
  if (entry->second == 0) counts.erase(entry);
}

}  // namespace

bool is_listed_by(const Server& server, const Principal& host) {
  if (host.has(service::Scope::allocate)) return true;
  if (!server.external) return false;
  const service::HeartbeatInfo& listing = *server.external;
  // Release 0.1.0 did not store the token, so the first to beat for such a server has it.
  if (!listing.credential.empty() && listing.credential != host.credential) return false;
  // Anyone may have an open app's token, so there a live id belongs to where it came from.
  return host.is_trusted || net::household_of(listing.source) == net::household_of(host.address);
}

Heartbeats::Heartbeats(service::Context& context) : context_(context) {
  for (const std::string_view kind :
       {std::string_view("beat"), std::string_view("beat_probe"), service::ExternalSeats::kKind}) {
    context.store.watch(kind, [this](const Key& key, bool /*by_us*/) { refresh(key.app, ServerId(key.id)); });
  }
}

void Heartbeats::configure(const std::map<std::string, HeartbeatSettings>& by_app) {
  if (std::exchange(settings_, by_app) == by_app) return;
  for (const auto& [app, index] : context_.externals.all()) {
    for (const auto& [id, server] : index.servers()) refresh(app, id);
  }
}

const HeartbeatSettings& Heartbeats::settings_of(const std::string& app) const {
  static const HeartbeatSettings usual;
  const auto found = settings_.find(app);
  return found == settings_.end() ? usual : found->second;
}

Server Heartbeats::read_beat(const Field& body, const Principal& host, Warnings& warnings) const {
  const auto address = net::IpAddress::parse(body.unless_empty("ip").text_or(host.address, 1, kMaxIdLength));
  if (!address) body["ip"].fail("must be an IP address");
  if (address && !address->is_public() && !settings_of(host.app).private_addresses) {
    body["ip"].fail(
        cat("is ", address->str(), ", which is not public, and the app's heartbeat.privateAddresses is off"));
  }
  const HostPort where{address ? address->str() : "", static_cast<uint16_t>(body["port"].integer(1, UINT16_MAX))};
  const std::string id = body.unless_empty("serverId").text_or(where.str(), 1, 128);
  if (!is_word(id, "._:[]-", 1, 128)) body["serverId"].fail("must be 1 to 128 of A-Z a-z 0-9 . _ : [ ] -");
  const RawJson meta = read_meta(body.unless_empty("meta"), host, warnings);
  const auto probe_port = static_cast<uint16_t>(body.unless_empty("queryPort").integer_or(where.port, 1, UINT16_MAX));
  return {.identity = {ServerId(id),
                       body["name"].text(1, 100),
                       where.host,
                       {{"game", where.port}},
                       body["version"].text_or("", 0, 200)},
          .status = {.counters = {{std::string(config::kPlayers),
                                   {body["players"].integer(0, config::kMaxCapacity),
                                    body["maxPlayers"].integer(0, config::kMaxCapacity)}}}},
          .updated_at = context_.now(),
          .external = std::make_shared<service::HeartbeatInfo>(
              service::HeartbeatInfo{meta, probe_port, host.address, host.is_trusted, host.credential})};
}

Result<> Heartbeats::check_room(const Principal& host, const Server& server) {
  const std::string& app = host.app;
  const HeartbeatSettings& settings = settings_of(app);
  const App& state = apps_[app];
  const Server* known = context_.externals[app].find(server.identity.id);
  if (context_.fleets[app].find(server.identity.id) != nullptr || (known != nullptr && !is_listed_by(*known, host))) {
    return Error{"another server has that serverId", "server_id_taken"};
  }
  if (known != nullptr || state.arriving.contains(server.identity.id)) return {};
  if (context_.externals[app].servers().size() + state.arriving.size() >= settings.max_servers) {
    return Error{cat("this app may have ", settings.max_servers, " servers that send heartbeats"), "self_hosted_cap"};
  }
  const auto same = state.by_household.find(net::household_of(host.address));
  if (!host.is_trusted && (same == state.by_household.end() ? 0 : same->second) >= settings.max_from_one_address) {
    return Error{cat("one address may have ", settings.max_from_one_address, " servers"), "ip_cap"};
  }
  return context_.store.room_for(app, store::Share::extras);
}

void Heartbeats::beat(const Principal& host, const Server& server, const service::Answered& done) {
  const std::string& app = host.app;
  if (const Result<> room = check_room(host, server); !room) return done(room.error());
  const Key key = beat_key(app, server.identity.id);
  const bool is_new = !context_.store.has(key) && apps_[app].arriving.insert(server.identity.id).second;
  if (is_new) tally(apps_[app].by_household, server, true);
  context_.store.commit(
      service::Transaction().expect(key, context_.store.revision(key)).put(key, to_record(server), kLifetime),
      [this, host, app, server, is_new, done](Outcome outcome) {
        if (is_new) {
          apps_[app].arriving.erase(server.identity.id);
          tally(apps_[app].by_household, server, false);
        }
        if (outcome == Outcome::conflict) return beat(host, server, done);
        if (outcome == Outcome::unavailable) return done(service::store_unavailable());
        const ProbeResult result = probe_result_of(app, server);
        done(Json{{"serverId", server.identity.id},
                  {"ip", server.identity.address},
                  {"expiresIn", whole_seconds(kLifetime)},
                  {"verificationMode", name_of(settings_of(app).probe, kProbes)},
                  {"verified", Json::or_null(result.state)},
                  {"lastProbeError", Json::or_null(result.error)}});
      });
}

void Heartbeats::remove(const Principal& host, const ServerId& id, const service::Answered& done) {
  const Server* known = context_.externals[host.app].find(id);
  if (known == nullptr || !is_listed_by(*known, host)) return done(Json{{"serverId", id}, {"removed", false}});
  const Key key = beat_key(host.app, id);
  context_.store.commit(service::Transaction().expect(key, context_.store.revision(key)).erase(key, kLifetime),
                        [this, host, id, done](Outcome outcome) {
                          if (outcome == Outcome::conflict) return remove(host, id, done);
                          done(outcome == Outcome::committed ? Result<Json>(Json{{"serverId", id}, {"removed", true}})
                                                             : service::store_unavailable());
                        });
}

void Heartbeats::refresh(const std::string& app, const ServerId& id) {
  App& state = apps_[app];
  service::ServerIndex& index = context_.externals[app];
  if (const Server* known = index.find(id)) tally(state.by_household, *known, false);
  state.hold_ends.erase(id);
  auto server = read_json(context_.store.get(beat_key(app, id), {"meta"}), from_record);
  if (!server) return index.erase(id);

  const service::ExternalSeats seats(context_, app, id);
  wire::CounterStatus& players = server->status.counters.begin()->second;
  players.free = seats.free_of(players);
  server->status.holds = seats.holds();
  if (!seats.holds().empty()) {
    const Millis soonest = std::ranges::min(seats.holds(), {}, &wire::HoldStatus::ttl).ttl;
    state.hold_ends.try_emplace(id, context_.scheduler).first->second.after(soonest, [this, app, id] {
      refresh(app, id);
    });
  }
  const std::string result = probe_result_of(app, *server).state;
  server->status.lifecycle = result.empty() || result == "verified"
                                 ? wire::Lifecycle{wire::State::ready, wire::Reason::none}
                                 : wire::Lifecycle{wire::State::draining, wire::Reason::unhealthy};
  tally(state.by_household, *server, true);
  index.put(std::move(*server));
}

Result<HostPort> Heartbeats::probe_target(const std::string& app, const Server& server) const {
  const auto address = net::IpAddress::parse(server.identity.address);
  if (!address || server.identity.ports.empty()) return Error{"it has no IP address and port to probe"};
  if (!address->is_public() && !settings_of(app).private_addresses) {
    return Error{"its address is not public, so it is not probed"};
  }
  if (server.external && !server.external->is_trusted && address->str() != server.external->source) {
    return Error{"its heartbeat comes from another address than its ip, so it is not probed"};
  }
  return HostPort{address->str(), server.external ? server.external->probe_port : server.identity.ports.front().port};
}

// A verdict is on one address by one kind of probe, so a server that moves starts again.
ProbeResult Heartbeats::probe_result_of(const std::string& app, const Server& server) const {
  const Probe probe = settings_of(app).probe;
  if (probe == Probe::none) return {};
  const auto target = probe_target(app, server);
  if (!target) return {"unverified", target.error().message};
  const Json saved = context_.store.get(verdict_key(app, server));
  if (saved["target"] != target->str() || saved["probe"] != name_of(probe, kProbes)) return {"pending"};
  return {saved["error"].is_null() ? "verified" : "unverified", saved["error"].text(),
          Time(Millis(saved["at"].integer()))};
}

service::Transaction Heartbeats::save_probe_result(const std::string& app, const Server& server, const HostPort& target,
                                                   const std::string& error) const {
  const Json record{{"target", target.str()},
                    {"probe", name_of(settings_of(app).probe, kProbes)},
                    {"error", Json::or_null(error)},
                    {"at", context_.now()}};
  return service::Transaction().put(verdict_key(app, server), record, 15min);
}

}  // namespace fleet::players
