#pragma once

#include "base/route.h"
#include "net/http_server.h"
#include "service/api/apps.h"
#include "service/api/budgets.h"
#include "service/fleet/trends.h"
#include "service/players/heartbeats.h"
#include "service/providers/control_plane.h"

namespace fleet::api {

class EventStreams;
class Streams;

// One request that has been routed and let in. It is answered once, now or later.
struct Call {
  std::shared_ptr<net::HttpExchange> exchange;
  service::Service& service;
  providers::ControlPlane& control;
  Streams& streams;
  EventStreams& events;
  service::Trends& trends;
  const Apps& apps;
  players::Heartbeats& heartbeats;
  Budgets& budgets;
  std::function<void(net::HttpResponse)> respond;
  std::string credential;  // The hash of its token.
  std::string token_name;
  // To its address, if it has no token. False if others that waited with it have spent the budget.
  std::function<bool(double requests)> charge = [](double) { return true; };
  std::string sender;       // Its address, if it is the public's or a heartbeat's.
  std::string player;       // If its token is a player's.
  bool is_trusted = false;  // Its token is one that only the studio has.
  bool is_an_operators = false;
  std::string app;
  std::string id;                  // The path's first placeholder after the app's.
  std::vector<std::string> parts;  // And any others.
  Json body;
  mutable Warnings warnings;  // Of what it asked for in vain. They go with any answer from then on.

  service::Index& fleet() const { return service.context.fleets[app]; }
  service::Index& externals() const { return service.context.externals[app]; }
  service::Address address() const { return {app, ServerId(id)}; }
  Query query() const { return parse_query(exchange->target()); }
  std::string parameter(std::string_view name) const;

  void answer(const Result<Json>& outcome) const;
  service::Answered answerer() const;
  service::Caller caller() const;
  void warn(std::string warning) const;
  void check_location(std::string_view where, const std::string& location) const;
  void check_locations(const matchmaker::Latency& latency, const wire::Meta& filters = {}) const;

  // Each of these answers with the refusal itself, and gives nothing, if it must.
  const service::Server* server() const;
  bool spend(const std::string& what, double per_second, double burst) const;  // "Too many <what>".
  template <typename Read>
  auto read(Read reader) const -> std::optional<std::invoke_result_t<Read, const Field&>> {
    AskedKeys asked;
    auto value = read_json(body, reader, &asked);
    if (value) asked.warn_of_others(warnings);
    if (value) return std::move(*value);
    refuse_input(value.error());
    return std::nullopt;
  }

  void refuse_input(const Error& error) const;
  void commit(service::Transaction writes, Task then) const;
};

net::HttpResponse success(const Json& fields);
net::HttpResponse failure(int status, const Error& error, const Json& more = {});

}  // namespace fleet::api
