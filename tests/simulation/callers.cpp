// Backends that ask for matches and seats, and what must hold of their answers.

#include "base/text.h"
#include "simulation/match_simulation.h"

namespace fleet::test {

using service::Answered;
using service::Service;

// As a backend should: to any instance, and again with the same key after a 503 or a silence. `claim` is the
// name that the key has in the store.
void MatchSimulation::call(const Ask& ask, const Answered& answered, const std::string& claim) {
  const auto settled = std::make_shared<bool>(false);
  const Task again = [this, ask, answered, claim, settled] {
    if (!std::exchange(*settled, true)) call(ask, answered, claim);
  };
  world_.after(between(1s, 7s), again);
  Instance* instance = instances_[any(instances_.size())].get();
  if (instance == nullptr) return;
  const Answered hear = [this, answered, claim, settled](const Result<Json>& answer) {
    if (!answer && answer.error().code == service::agent_silent().code) {
      check_wait(service::AllocationClaims::key(kApp, claim).str());
    }
    if (!answer && answer.error().code.str().ends_with("_unavailable")) return;
    *settled = true;
    answered(answer);
  };
  const auto take = [this, instance, ask, hear, is_grant = !claim.empty()](bool available) {
    if (available) ask(instance->service, is_grant ? in_time(*instance, hear) : hear);
  };
  // A paused instance reads the request when it goes on, though its caller has asked elsewhere by then.
  instance->process.inbox()([instance, take] { instance->store.sync(take); });
}

void MatchSimulation::tell(const std::string& name, const Json& answer) {
  const std::string& id = answer["allocationId"].text();
  require_unless_forgotten(match_of_.try_emplace(name, id).first->second == id, name + " was given two matches");
  require_unless_forgotten(!cancelled_.contains(name), name + " was both cancelled and matched");
  require(granted_.contains(id) && granted_[id].find(Json(name).dump()) != std::string::npos,
          name + " was told of a match that no game has for it");
  require(!ended_from_outside_.contains(id), name + " was told of a match that had been ended from outside");
  require(!unloaded_.contains(id), name + " was told of a match that is not loaded");
  if (told_.insert(id).second) ++(answer["backfill"].is_true() ? totals_.backfills : totals_.matches);
}

void MatchSimulation::poll_ticket(const TicketId& id, int64_t created_at) {
  const bool cancels = calm_ || random_.one_in(8);
  const Ask ask = [id, cancels](Service& service, const Answered& done) {
    cancels ? service.tickets.cancel(kBackend, id, done) : done(service.tickets.find(kBackend, id));
  };
  const Task again = [this, id, created_at] { poll_ticket(id, created_at); };
  call(ask, [this, id, created_at, again](const Result<Json>& answer) {
    if (answer && (*answer)["status"] == "matched") return tell(id.str(), *answer);
    if (created_at != tickets_created_at_.at(id)) return;  // It has been made again, and that one is polled too.
    if (answer ? (*answer)["cancelled"].is_true() : answer.error().code == "not_found") {
      cancelled_.insert(id.str());
      return require_unless_forgotten(!match_of_.contains(id.str()), id.str() + " was both matched and cancelled");
    }
    if (answer || answer.error().code == "being_placed") {
      return world_.after(between(0ms, random_.one_in(2) ? 30ms : 8s), again);
    }
    call([id](Service& service, const Answered& done) { done(service.tickets.find(kBackend, id)); },
         [this, id, again](const Result<Json>& found) {
           if (found && (*found)["status"] == "matched") return tell(id.str(), *found);
           require_unless_forgotten(false, id.str() + " is matched, and yet its match is not found");
           if (found) again();  // A store that has gone back has it in the queue again.
         });
  });
}

void MatchSimulation::allocate(const std::string& key, const wire::Allocate& request) {
  requests_[key] = request;
  impatient_.erase(request.context.text);
  call([key, request](Service& service,
                      const Answered& done) { service.allocator.allocate(kApp, key, request, {}, {done}); },
       [this, key](const Result<Json>& answer) {
         if (answer) tell(key, *answer);
       },
       "allocation:" + key);
}

// It asks once, and closes its connection: as soon as its call has been read, or a little later.
void MatchSimulation::allocate_and_hang_up(const std::string& key, const wire::Allocate& request) {
  Instance* instance = instances_[any(instances_.size())].get();
  if (instance == nullptr || instance->process.is_paused() || !instance->store.available()) return;
  ++totals_.hang_ups;
  const std::string context = request.context.text;
  const auto is_waiting = std::make_shared<bool>(true);
  const auto hang_up = [this, context, is_waiting] {
    *is_waiting = false;
    if (impatient_.contains(context)) impatient_[context].is_waiting = false;
  };
  const bool at_once = random_.one_in(4);
  impatient_[context].went_before_claim = at_once;
  const Answered hear = [this, key, is_waiting, hang_up](const Result<Json>& answer) {
    if (answer && *is_waiting) tell(key, *answer);
    hang_up();
  };
  instance->service.allocator.allocate(kApp, key, request, {}, {hear, [is_waiting] { return *is_waiting; }});
  at_once ? hang_up() : world_.after(between(0ms, random_.one_in(2) ? 40ms : 6s), hang_up);
  if (random_.one_in(3)) world_.after(between(0ms, 90s), [this, key, request] { allocate(key, request); });
}

void MatchSimulation::queue_ticket(const matchmaker::Ticket& ticket) {
  // A repeat that arrived after the cancellation would rightly be a new ticket, so none is sent that late. One that
  // was held up inside an instance may still be, and its answer says so.
  call(
      [this, ticket](Service& service, const Answered& done) {
        tickets_created_at_.contains(ticket.id) ? done({}) : service.tickets.create(kBackend, ticket, {}, done);
      },
      [this, id = ticket.id](const Result<Json>& answer) {
        const int64_t created_at = answer ? (*answer)["createdAt"].integer() : 0;
        const auto [newest, is_first] = tickets_created_at_.try_emplace(id, created_at);
        if (!is_first && created_at <= newest->second) return;
        newest->second = created_at;
        cancelled_.erase(id.str());
        poll_ticket(id, created_at);
      });
}

void MatchSimulation::start_caller() {
  const std::string name = cat("caller-", ++callers_);
  const int64_t size = random_.between(1, 2);
  const size_t kind = any(7);
  if (kind == 6) {
    // Several at once, who want the same last places.
    for (int64_t count = 0; count < size; ++count) ask_for_place(cat(name, "-", count));
    return;
  }
  if (kind < 3) {
    wire::Allocate request{.claims = {{"sessions", 1}}, .context = {Json{{"key", name}}.dump()}};
    if (random_.one_in(3)) request.claims["players"] = size;
    if (kind == 0) return allocate_and_hang_up(name, request);
    // The same key from several places: at once, and long after.
    // The last time is for a call that its caller had given up on, and which went through after a retry was refused.
    for (const Millis delay : {0ms, between(0ms, 10ms), random_.one_in(2) ? between(0ms, 30s) : 0ms, 150'000ms}) {
      world_.after(delay, [this, name, request] { allocate(name, request); });
    }
  } else if (kind < 5) {
    queue_ticket({.id = TicketId(name), .session_size = size, .join_in_progress = random_.one_in(2)});
  } else {
    const wire::HoldSeats hold{.id = ReservationId(name), .seats = size + 1, .ttl = 20s};
    const service::PeerAddress server{kApp, ServerId(cat("gs-", any(containers_.size())))};
    const Ask ask = [hold, server, size](Service& service, const Answered& done) {
      size == 1 ? service.allocator.reserve(kBackend, server.server, hold, {done})
                : service.allocator.quick_join(kBackend, hold.id.str(), {.seats = 2, .ttl = 20s}, {}, {done});
    };
    call(
        ask, [this](const Result<Json>& answer) { totals_.holds += answer ? 1 : 0; },
        (size == 1 ? "hold:" : "quick-join:") + name);
  }
}

}  // namespace fleet::test
