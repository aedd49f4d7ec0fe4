#pragma once

#include <map>
#include <set>
#include <string>

#include "net/certificates.h"
#include "service/files/policy.h"
#include "service/history/webhook.h"
#include "service/planner/machine_group.h"
#include "service/players/settings.h"
#include "service/principal.h"

namespace fleet::api {

using service::Principal;
using service::Scope;

// A location, as players measure their latency to it.
struct LatencyZone {
  std::string id;
  std::string name;
  std::string ping_url;
  bool is_enabled = true;

  static void fields(auto& self, auto& field) {
    field("id", self.id)("name", self.name).or_null("pingUrl", self.ping_url)("enabled", self.is_enabled);
  }
};

// A PEM file of an app's `clientCertificates`.
struct CertificateFile {
  std::string app;
  std::string name;
  std::string path;
};

// Discovery's config file.
struct Apps {
  Result<> load_certificates();
  // Who has that token, or with none, that certificate. Fails with `unauthenticated`.
  Result<const Principal*> identify(std::string_view bearer, const net::CertificateChain& chain) const;

  std::map<std::string, Json> agent_configs;  // For every app, by its public id.
  std::map<std::string, Principal> tokens;    // By their SHA-256. A client certificate is one too.
  std::vector<LatencyZone> locations;         // Sorted by id.
  std::set<std::string> location_ids;
  std::vector<CertificateFile> certificate_files;
  net::Authorities authorities;
  Json kubernetes;  // As it is written.
  std::vector<history::Webhook> webhooks;
  std::map<std::string, players::Settings> players;    // For every app too.
  std::map<std::string, files::Policy> file_policies;  // And these.
  std::map<std::string, std::vector<planner::MachineGroup>> machine_groups;
  std::map<std::string, Json> written;  // Each app as the file has it, to tell what a reload has changed.
  std::string player_secret;
  Warnings warnings;
  bool is_stale = false;  // The file has changed since, and cannot be used.
};

Result<Apps> read_apps(std::string_view text);
Result<Apps> dev_app(const std::string& id, std::string_view token, bool has_player_secret);

}  // namespace fleet::api
