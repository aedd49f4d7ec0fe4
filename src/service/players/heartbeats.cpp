#include "service/players/heartbeats.h"

#include "net/address.h"
#include "service/allocation/external_seats.h"
#include "service/players/answers.h"

namespace fleet::players {

struct Heartbeat {
  Json identity;
  int64_t players = 0;
  int64_t capacity = 0;
  service::HeartbeatInfo info;
  Time at;

  static void fields(auto& self, auto& field) {
    field("server", self.identity)("players", self.players)("capacity", self.capacity)("meta", self.info.meta);
    field("probe_port", self.info.probe_port)("source", self.info.source)("trusted", self.info.is_trusted);
    field("at", self.at)("credential", self.info.credential);
  }
};

struct ProbeRecord {
  std::string target;
  std::string probe;
  std::string error;
  Time at;

  static void fields(auto& self, auto& field) {
    field("target", self.target)("probe", self.probe).or_null("error", self.error)("at", self.at);
  }
};

namespace {

using service::Key;
using service::Outcome;
using service::Principal;
using service::Server;

Key beat_key(const std::string& app, const ServerId& id) { return schema::kHeartbeats.key(app, id.str()); }

const store::Table<ProbeRecord>& probes_of(const Server& server) {
  return server.external ? schema::kHeartbeatProbes : schema::kAgentProbes;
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

Heartbeat heartbeat_of(const Server& server) {
  const wire::CounterStatus players = server.counter(config::kPlayers);
  return {.identity = to_json(server.identity),
          .players = players.count,
          .capacity = players.capacity,
          .info = *server.external,
          .at = server.updated_at};
}

std::optional<Server> server_of(const Heartbeat& beat) {
  const auto identity = read_json(beat.identity, wire::read_identity);
  if (!identity) return std::nullopt;
  return Server{.identity = *identity,
                .status = {.meta = texts_of(beat.info.meta),
                           .counters = {{std::string(config::kPlayers), {beat.players, beat.capacity}}}},
                .updated_at = beat.at,
                .external = std::make_shared<service::HeartbeatInfo>(beat.info)};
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
  entry->second = up ? entry->second + 1 : entry->second - 1;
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
       {schema::kHeartbeats.kind, schema::kHeartbeatProbes.kind, schema::kHeldSeats.kind}) {
    context.store.watch(kind, [this](const Key& key, bool /*by_us*/) { refresh(key.app, ServerId(key.id)); });
  }
}

void Heartbeats::configure(const std::map<std::string, HeartbeatSettings>& by_app) {
  if (settings_ == by_app) return;
  settings_ = by_app;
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
  service::Transaction writes;
  schema::kHeartbeats.put(if_unchanged(context_.store, key, writes), key, heartbeat_of(server));
  context_.store.commit(std::move(writes), [this, host, app, server, is_new, done](Outcome outcome) {
    if (is_new) {
      apps_[app].arriving.erase(server.identity.id);
      tally(apps_[app].by_household, server, false);
    }
    if (outcome == Outcome::conflict) return beat(host, server, done);
    if (outcome == Outcome::unavailable) return done(store::unavailable());
    done(encode(HeartbeatAnswer{.server = server.identity.id,
                                .address = server.identity.address,
                                .expires_in = whole_seconds(schema::kHeartbeats.lifetime),
                                .verification_mode = name_of(settings_of(app).probe, kProbes),
                                .probe = {probe_result_of(app, server)}}));
  });
}

void Heartbeats::remove(const Principal& host, const ServerId& id, const service::Answered& done) {
  const Key key = beat_key(host.app, id);
  const auto erase = [this, host, id, key](service::Transaction& writes) -> Result<Json> {
    const Server* known = context_.externals[host.app].find(id);
    const bool is_theirs = known != nullptr && is_listed_by(*known, host);
    if (is_theirs) writes.erase(key, schema::kHeartbeats.lifetime);
    return encode(UnlistedServer{id, is_theirs});
  };
  store::update(context_.store, key, erase, done);
}

void Heartbeats::refresh(const std::string& app, const ServerId& id) {
  App& state = apps_[app];
  service::ServerIndex& index = context_.externals[app];
  if (const Server* known = index.find(id)) tally(state.by_household, *known, false);
  state.hold_ends.erase(id);
  const auto beat = schema::kHeartbeats.get(context_.store, beat_key(app, id));
  auto server = beat ? server_of(*beat) : std::nullopt;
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

// A result is of one address by one kind of probe, so a server that moves starts again.
ProbeResult Heartbeats::probe_result_of(const std::string& app, const Server& server) const {
  const Probe probe = settings_of(app).probe;
  if (probe == Probe::none) return {};
  const auto target = probe_target(app, server);
  if (!target) return {"unverified", target.error().message};
  const auto saved = probes_of(server).get(context_.store, probes_of(server).key(app, server.identity.id.str()));
  if (!saved || saved->target != target->str() || saved->probe != name_of(probe, kProbes)) return {"pending"};
  return {saved->error.empty() ? "verified" : "unverified", saved->error, saved->at};
}

void Heartbeats::save_probe_result(const std::string& app, const Server& server, const HostPort& target,
                                   const std::string& error) const {
  const ProbeRecord record{.target = target.str(),
                           .probe = std::string(name_of(settings_of(app).probe, kProbes)),
                           .error = error,
                           .at = context_.now()};
  probes_of(server).save(context_.store, probes_of(server).key(app, server.identity.id.str()), record);
}

}  // namespace fleet::players
