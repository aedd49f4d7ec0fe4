#include "service/providers/node_gateway.h"

#include "base/text.h"

namespace fleet::providers {

using wire::Peer;

namespace {

constexpr Millis kRestatePeriod = 24h;  // Or the record of a quiet run would expire under it.

}  // namespace

NodeGateway::NodeGateway(service::Context& context, service::Switchboard& switchboard, Census& census, Runs& runs)
    : context_(context),
      switchboard_(switchboard),
      census_(census),
      runs_(runs),
      hang_ups_(context.scheduler),
      daily_(context.scheduler) {
  switchboard.serve_nodes(
      [this](const service::Address& address) {
        const scaler::Node* node = census_[address.app].find_node(wire::NodeId(address.server.str()));
        return node == nullptr ? std::nullopt : std::optional(node->connected() ? node->record.owner : "");
      },
      [this](const service::Address& to, const Json& frame, const std::string& from, Peer::Replied replied) {
        answer(to, frame, from, std::move(replied));
      });
  context.store.watch("node", [this](const Key& key, bool /*by_us*/) {
    Line* line = find(key.app, wire::NodeId(key.id));
    const scaler::Node* node = census_[key.app].find_node(wire::NodeId(key.id));
    const bool is_stored =
        line != nullptr && node != nullptr && node->record.connection == line->reports->record().connection;
    if (line != nullptr && line->is_welcomed && !is_stored) line->peer->close("resync");  // It has a newer socket.
  });
  context.store.watch("deployment", [this](const Key& key, bool /*by_us*/) {
    for (auto& [id, line] : lines_) {
      if (line.app == key.app && line.is_welcomed) name_builds(line);
    }
  });
  context.store.on_available([this] { write_hang_ups(); });
  daily_.every(kRestatePeriod, [this] {
    for (const auto& [name, id] : admitted_) {
      lines_.at(id).reports->restate_runs();
      publish(id);
    }
  });
}

NodeGateway::Line* NodeGateway::find(LineId id) {
  const auto found = lines_.find(id);
  return found == lines_.end() ? nullptr : &found->second;
}

NodeGateway::Line* NodeGateway::find(const std::string& app, const wire::NodeId& node) {
  const auto found = admitted_.find({app, node});
  return found == admitted_.end() ? nullptr : find(found->second);
}

void NodeGateway::accept(const std::string& app, std::unique_ptr<MessageSocket> socket, service::Origin origin) {
  const LineId id = ++last_line_;
  Peer::Events events{[this, id](const Json& frame) { greet(id, frame); },
                      [this, id](const Json& frame) { take_report(id, frame); },
                      [this, id](const std::string& why) { hang_up(id, why); }};
  lines_[id] = {app, std::move(origin),
                std::make_unique<Peer>(context_.scheduler, Peer::kNode, std::move(socket), std::move(events))};
}

void NodeGateway::greet(LineId id, const Json& frame) {
  Line& line = lines_.at(id);
  if (frame["fleet"].is_null()) {
    return line.peer->refuse_hello("this controller runs deployments, which takes fleet-node");
  }
  const auto hello = read_json(frame, wire::read_node_hello);
  if (!hello) return line.peer->refuse_hello(hello.error().message);
  const scaler::Fleet& fleet = census_[line.app];
  const scaler::Node* known = fleet.find_node(hello->id);
  if (known == nullptr && fleet.nodes().size() >= kMaxNodes) return line.peer->close("rate_limited");
  if (known == nullptr || known->record.instance_id == hello->instance_id) return admit(id, *hello, frame);

  // Another run has this id, perhaps on another machine. It keeps it for as long as it answers.
  const auto decide = [this, id, hello = *hello, frame](const wire::Reply& pong) {
    if (!pong) return admit(id, hello, frame);
    if (const Line* rival = find(id)) rival->peer->close("node_connected");
  };
  ask(line.app, hello->id, {{"type", service::Gateway::kPing}}, decide, service::Gateway::kRivalPatience);
}

void NodeGateway::admit(LineId id, const wire::NodeHello& hello, const Json& frame) {
  Line* line = find(id);
  if (line == nullptr) return;
  if (const Line* earlier = find(line->app, hello.id)) earlier->peer->close("resync");
  admitted_[{line->app, hello.id}] = id;
  line->node = hello.id;
  line->reports.emplace(
      hello, frame,
      scaler::NodeRecord{
          .address = line->origin.address, .owner = context_.store.instance(), .connection = context_.random.uuid()});
  publish(id);
}

void NodeGateway::welcome(LineId id, Line& line) {
  line.is_welcomed = true;
  line.peer->send({{"type", "welcome"}});
  context_.note({Level::info, cat("the node ", line.app, "/", line.node, " connected from ", line.origin.address,
                                  " with token ", line.origin.token_name)});
  name_builds(line);
  read_new_matches(id, line);
  publish(id);
}

void NodeGateway::take_report(LineId id, const Json& frame) {
  Line& line = lines_.at(id);
  const std::string& type = frame["type"].text();
  if (!line.is_welcomed) return;
  if (type == "log_batch" || type == "log_index" || type == "resource_batch") {
    return line.lessees.relay(switchboard_, address_of(line.app, line.node), frame, context_.now());
  }
  if (const Result<> taken = line.reports->take(frame); !taken) {
    context_.note(
        {Level::warn, cat("the node ", line.app, "/", line.node, " sent a bad ", type, ": ", taken.error().message)});
    return line.peer->close("resync");
  }
  read_new_matches(id, line);
  publish(id);
}

// A phase or score is sent once, and is lost if either socket is down.
void NodeGateway::read_new_matches(LineId id, Line& line) {
  for (const wire::LaunchId& launch : line.reports->take_new_matches()) {
    line.peer->request({{"type", "get_server_status"}, {"allocation_id", launch}},
                       [this, id, launch](const wire::Reply& state) {
                         if (!state) return;
                         lines_.at(id).reports->take_match(launch, (*state)["match"]);
                         publish(id);
                       });
  }
}

// One write at a time, with all that has been heard by then.
void NodeGateway::publish(LineId id) {
  Line& line = lines_.at(id);
  const auto news = line.is_writing ? std::nullopt : line.reports->take_news();
  if (!news) return;
  line.is_writing = true;
  const Key key = Census::node_key(line.app, line.node);
  Transaction writes;
  writes.expect(key, context_.store.revision(key)).put(key, to_json(line.reports->record()));
  add_writes(line, *news, writes);
  context_.store.commit(std::move(writes), [this, id, news](Outcome outcome) { published(id, *news, outcome); });
}

void NodeGateway::add_writes(const Line& line, NodeReports::News news, Transaction& writes) {
  for (const wire::LaunchExit& exit : news.exits) {
    const scaler::Member* member = census_[line.app].find(exit.launch);
    if (member == nullptr) news.runs[exit.launch].merge(Runs::fields_of(exit));
    if (member == nullptr || member->launch.node != line.node) continue;
    scaler::Launch launch = member->launch;
    launch.end(exit, context_.now());
    if (launch.failure != member->launch.failure) context_.note(news_of(line.app, launch));
    census_.add_write(line.app, launch, writes);
  }
  for (const auto& [launch, fields] : news.runs) runs_.add_write(line.app, line.node, launch, fields, writes);
}

void NodeGateway::published(LineId id, NodeReports::News news, Outcome outcome) {
  Line* line = find(id);
  if (line == nullptr) return write_hang_ups();
  if (outcome == Outcome::unavailable) return line->peer->close("resync");  // Its next hello has everything.
  line->is_writing = false;
  if (outcome == Outcome::conflict) line->reports->put_back(std::move(news));
  line->is_welcomed || outcome == Outcome::conflict ? publish(id) : welcome(id, *line);
}

void NodeGateway::hang_up(LineId id, const std::string& why) {
  const auto gone = lines_.extract(id);
  const Line& line = gone.mapped();
  if (line.node.empty()) return;
  admitted_.erase({line.app, line.node});
  if (line.is_welcomed) {
    context_.note({Level::info, cat("the node ", line.app, "/", line.node, " disconnected: ", why)});
  }
  hang_ups_.after(0ms, [this] { write_hang_ups(); });
}

// Of each node that the store says is ours, and is not.
void NodeGateway::write_hang_ups() {
  if (!context_.store.available()) return;
  for (const auto& [app, fleet] : census_.all()) {
    for (const auto& [id, node] : fleet.nodes()) {
      if (!node.connected() || node.record.owner != context_.store.instance() || admitted_.contains({app, id})) {
        continue;
      }
      scaler::NodeRecord record = node.record;
      record.hung_up_at = context_.now();
      const Key key = Census::node_key(app, id);
      context_.store.commit(Transaction().expect(key, context_.store.revision(key)).put(key, to_json(record)),
                            [this](Outcome outcome) {
                              if (outcome == Outcome::conflict) hang_ups_.after(0ms, [this] { write_hang_ups(); });
                            });
    }
  }
}

// The build that a rollback would need stays too.
void NodeGateway::name_builds(Line& line) {
  std::set<std::string> hashes;
  for (const auto& [name, group] : census_[line.app].groups()) {
    if (!group.deployment) continue;
    for (const scaler::Revision* revision :
         {group.deployment->find(group.deployment->target), group.deployment->fallback()}) {
      if (revision != nullptr && !revision->recipe.build.sha256.empty()) hashes.insert(revision->recipe.build.sha256);
    }
  }
  if (std::exchange(line.builds, hashes) == hashes) return;
  line.peer->request({{"type", "keep_builds"}, {"sha256", Json::Array(hashes.begin(), hashes.end())}}, nullptr);
}

void NodeGateway::answer(const service::Address& to, const Json& frame, const std::string& from,
                         Peer::Replied replied) {
  Line* line = find(to.app, wire::NodeId(to.server.str()));
  if (line == nullptr || !line->is_welcomed) return replied(wire::offline());
  const std::string& type = frame["type"].text();
  if (type == service::Gateway::kPing) return line->peer->ping(std::move(replied));
  if (type == kDescribe) return replied(line->reports->describe());
  if (type.starts_with("watch_") || type == "check_cs2_build") {
    if (type.starts_with("watch_")) line->lessees.add(from, context_.now());
    line->peer->send(frame);
    return replied({});
  }
  if (type != "set_config") return line->peer->request(frame, std::move(replied));
  line->peer->request(frame, [this, id = admitted_.at({line->app, line->node}),
                              replied = std::move(replied)](const wire::Reply& config) {
    if (config) {
      lines_.at(id).reports->take_config(*config);
      publish(id);
    }
    replied(config);
  });
}

void NodeGateway::close_where(const std::function<bool(const std::string&, const std::string&)>& unwanted,
                              const std::string& reason, MessageSocket::Code code) {
  std::vector<LineId> ids;
  for (const auto& [id, line] : lines_) {
    if (unwanted(line.app, line.origin.credential)) ids.push_back(id);
  }
  for (const LineId id : ids) {
    if (const Line* line = find(id)) line->peer->close(reason, code);
  }
}

}  // namespace fleet::providers
