#pragma once

#include <map>

#include "base/field.h"
#include "base/url.h"
#include "net/tls.h"

namespace fleet::kubernetes {

// The key `kubernetes` of Discovery's config.
struct Settings {
  Url url;
  net::TlsContext tls;
  std::string token_file;
  std::string name_space;  // For the apps that have none of their own. Empty if there is to be none.
  std::map<std::string, std::string> namespaces;  // By app.
  PortRange ports{7000, 8000};
  std::string agent_image;
  std::string discovery_url;  // As pods reach it.
  std::string location;
  int64_t requests_per_second = 100;

  const std::string& namespace_of(const std::string& app) const {
    return namespaces.contains(app) ? namespaces.at(app) : name_space;
  }
};

// Inside a cluster, the service account gives what the config leaves out.
Result<Settings> load_settings(const Json& section);

}  // namespace fleet::kubernetes
