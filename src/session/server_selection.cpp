// Agones's allocation, at the end that decides. The filters and the actions are one step, so a place is sold once.

#include <algorithm>

#include "base/text.h"
#include "session/server.h"

namespace fleet::session {

using Fate = SelectReceipts::Fate;

Result<> Server::check_selected(const wire::Select& request) const {
  if (draining()) return Error{"the server is out of rotation", "draining"};
  const wire::Status now = status();
  const bool is_in_state = request.joins.empty()
                               ? !has_session() && wire::counter_room(now, std::string(config::kSessions), {}) != 0
                               : std::ranges::count(ledger_.sessions(), request.joins, &Session::id) > 0;
  if (!is_in_state || std::ranges::any_of(ledger_.sessions(), &Session::is_private) || !request.selector.admits(now)) {
    return Error{"the server does not fit the selector now", "no_match"};
  }
  return {};
}

wire::Reply Server::select(const wire::Select& request) {
  if (selections_.fate(request.id) != Fate::unknown) return receipt(request.id);
  if (const Result<> fits = check_selected(request); !fits) return fits.error();

  const wire::Actions& actions = request.actions;
  Lists lists = ledger_.lists();
  Result<> applied = lists.apply(actions.lists);
  if (applied) applied = metadata_.overwrite(actions.labels, actions.annotations);
  if (!applied) return Error{applied.error().message, "too_large"};
  ledger_.lists() = std::move(lists);
  ledger_.counters().apply(actions.counters);

  if (request.joins.empty()) ledger_.start_selected(request.id, now_);
  session_started(request.joins.empty() ? request.id : last_session_);
  stamp_allocation();
  selections_.record(request.id, Fate::granted);
  return receipt(request.id);
}

wire::Reply Server::receipt(const AllocationId& id) {
  const Fate fate = selections_.fate(id);
  if (fate == Fate::unknown) selections_.record(id, Fate::dead);
  if (fate != Fate::granted) return Error{cat(id, " was not granted to this game"), "unknown_allocation"};
  publish_view();
  return with_loading({{"metadata", {{"labels", metadata_.reported()}, {"annotations", view_->annotations}}},
                       {"counters", proto_json(view_->counters)},
                       {"lists", proto_json(*view_->lists)}},
                      id);
}

}  // namespace fleet::session
