// Backends that ask as Agones's do, for a place on a list: in a running match if there is one, or else in a new one.

#include "base/text.h"
#include "simulation/match_simulation.h"

namespace fleet::test {

void MatchSimulation::ask_for_place(const std::string& name) {
  const auto selector = [](const char* state) {
    return Json{{"gameServerState", state}, {"lists", {{kList, {{"minAvailable", 1}}}}}};
  };
  const Json body{{"gameServerSelectors", Json::array().push(selector("ALLOCATED")).push(selector("READY"))},
                  {"metadata", {{"annotations", {{"latest", name}}}}},
                  {"lists", {{kList, {{"addValues", Json::array().push(name)}}}}}};
  const Ask ask = [name, agones_request = *read_json(body, service::read_agones_request)](
                      service::Service& service, const service::Answered& done) {
    service.allocator.allocate_as_agones(kApp, name, agones_request, {done});
  };
  for (const Millis delay : {0ms, between(0ms, random_.one_in(2) ? 10ms : 30s), 150'000ms}) {
    world_.after(delay, [this, name, ask] {
      call(
          ask,
          [this, name](const Result<Json>& answer) {
            if (answer) hear_of_place(name, *answer);
          },
          "wish:" + name);
    });
  }
}

void MatchSimulation::hear_of_place(const std::string& name, const Json& answer) {
  const std::string& server = answer["gameServerName"].text();
  require_unless_forgotten(match_of_.try_emplace(name, server).first->second == server,
                           name + " was given two matches");
  const auto place = places_.find({name, server});
  require(place != places_.end(), name + " was told of a place that it was not given");
  if (place == places_.end() || std::exchange(place->second.told, true)) return;
  ++totals_.places;
  const auto is_unloaded = [this](const std::string& session) { return unloaded_.contains(session); };
  require(!std::ranges::all_of(place->second.sessions, is_unloaded), name + " was told of a match that is not loaded");
  if (place->second.started_one) told_.insert(place->second.sessions.back());
}

void MatchSimulation::note_place(Container& container, const session::Server& server, bool started_session) {
  const std::string& name = server.view()->annotations.at("latest");
  require(server.ledger().lists().find(kList)->contains(name), name + " was given a place that no list has for it");
  Place place{.started_one = started_session};
  for (const session::Session& one : server.ledger().sessions()) place.sessions.push_back(one.id.str());
  require(!place.sessions.empty(), name + " was given a place where no match runs");
  places_[{name, server.setup().identity.id.str()}] = std::move(place);
  if (!calm_ && random_.one_in(12)) cut_off(container);
}

void MatchSimulation::check_places() {
  const auto was_ended = [this](const std::string& session) { return ended_from_outside_.contains(session); };
  for (const auto& [whose, place] : places_) {
    require(!place.told || !std::ranges::all_of(place.sessions, was_ended),
            whose.first + " was sent to a match that was ended from outside");
  }
}

}  // namespace fleet::test
