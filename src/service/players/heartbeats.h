#pragma once

#include "base/url.h"
#include "service/context.h"
#include "service/players/settings.h"

namespace fleet::players {

// Whether a server answers where players would be sent. With no `state`, nobody looks.
struct ProbeResult {
  std::string state;
  std::string error;
  Time at;
};

// Whether a server is the caller's to change, and its holds the caller's to verify.
bool is_listed_by(const service::Server& server, const service::Principal& host);

// Servers that have no agent, and list themselves by heartbeats. It keeps their index in step with the store.
class Heartbeats {
 public:
  explicit Heartbeats(service::Context& context);

  void configure(const std::map<std::string, HeartbeatSettings>& by_app);
  const HeartbeatSettings& settings_of(const std::string& app) const;

  service::Server read_beat(const Field& body, const service::Principal& host, Warnings& warnings) const;
  void beat(const service::Principal& host, const service::Server& server, const service::Answered& done);
  void remove(const service::Principal& host, const ServerId& id, const service::Answered& done);

  // These three are for servers with an agent too.
  ProbeResult probe_result_of(const std::string& app, const service::Server& server) const;
  Result<HostPort> probe_target(const std::string& app,
                                const service::Server& server) const;  // Or why none may be sent.
  void save_probe_result(const std::string& app, const service::Server& server, const HostPort& target,
                         const std::string& error) const;

 private:
  struct App {
    wire::ByName<size_t> by_household;  // These two count the servers whose first write is on its way.
    std::set<ServerId> arriving;
    std::map<ServerId, Timer> hold_ends;
  };

  Result<> check_room(const service::Principal& host, const service::Server& server);
  void refresh(const std::string& app, const ServerId& id);

  service::Context& context_;
  std::map<std::string, HeartbeatSettings> settings_;
  std::map<std::string, App> apps_;
};

}  // namespace fleet::players
