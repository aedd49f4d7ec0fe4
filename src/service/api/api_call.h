#pragma once

#include "base/route.h"
#include "net/http_server.h"
#include "service/answer.h"
#include "service/api/discovery.h"

namespace fleet::api {

// What some refusals say beside their message.
struct RefusalDetails {
  struct Counter {
    std::string_view name;
    int64_t count = 0;
    int64_t capacity = 0;

    static void fields(auto& self, auto& field) {
      field("name", self.name)("count", self.count)("capacity", self.capacity);
    }
  };

  std::optional<size_t> limit;
  std::optional<size_t> active;
  std::optional<int64_t> available;
  std::optional<int64_t> open_seats;
  std::optional<int64_t> free_capacity;
  std::optional<Counter> counter;
  std::optional<std::string> detail;

  static void fields(auto& self, auto& field) {
    field.or_absent("limit", self.limit).or_absent("active", self.active).or_absent("available", self.available);
    field.or_absent("openSeats", self.open_seats).or_absent("freeCapacity", self.free_capacity);
    field.or_absent("counter", self.counter).or_absent(about("detail", "The message again, for a node"), self.detail);
  }
};

// One request that has been routed and let in. It is answered once, now or later.
struct ApiCall {
  std::shared_ptr<net::HttpExchange> exchange;
  Discovery& discovery;
  service::Service& service = discovery.service;
  service::ControlPlane& control = discovery.control;
  std::function<void(net::HttpResponse)> respond;
  Principal principal;
  // To its address, if it has no token. False if others that waited with it have spent the budget.
  std::function<bool(double requests)> charge = [](double) { return true; };
  std::string app;
  std::string id;                  // The path's first placeholder after the app's.
  std::vector<std::string> parts;  // And any others.
  Json body;
  bool ignores_unknown_keys = false;
  mutable Warnings warnings;  // Of what it asked for in vain. They go with any answer from then on.

  service::ServerIndex& fleet() const { return service.context.fleets[app]; }
  service::ServerIndex& externals() const { return service.context.externals[app]; }
  service::PeerAddress address() const { return {app, ServerId(id)}; }
  Query query() const { return parse_query(exchange->target()); }
  std::string parameter(std::string_view name) const;

  void answer(const Result<Json>& outcome) const;
  void answer(const HasFields auto& fields) const { answer(encode(fields)); }
  void refuse(int status, const Error& error, const RefusalDetails& details) const;
  ApiCall with_server_timing() const;
  service::Audit audit(std::string_view subject, std::string_view action) const;
  // For a change that is made elsewhere than in the store: its event is stored before a success is answered.
  ApiCall with_event(const service::Audit& audit, const Json& after = {}) const;
  service::Answered answerer() const;
  // For an outcome that says only whether it has worked.
  auto answerer_with(const HasFields auto& fields) const {
    return [reply = answerer(), done = encode(fields)](const auto& outcome) {
      reply(outcome ? Result<Json>(done) : outcome.error());
    };
  }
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
    const Result<> checked = value ? check_keys(asked) : value.error();
    if (checked) return std::move(*value);
    refuse_input(checked.error());
    return std::nullopt;
  }

  Result<> check_keys(const AskedKeys& asked) const;
  void refuse_input(const Error& error) const;
};

net::HttpResponse unknown_token();
net::HttpResponse unknown_app();
net::HttpResponse success(const Json& fields);
net::HttpResponse failure(int status, const Error& error, const Json& more = {});

}  // namespace fleet::api
