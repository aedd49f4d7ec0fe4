#pragma once

#include "base/field.h"
#include "base/url.h"
#include "net/tls.h"

namespace fleet::kubernetes {

// The key `kubernetes` of Discovery's config.
struct Settings {
  Url url;
  net::TlsContext tls;
  std::string token_file;
  std::string name_space;
  PortRange ports{7000, 8000};
  std::string agent_image;
  std::string discovery_url;  // As pods reach it.
  std::string location;
  int64_t requests_per_second = 100;
};

// Inside a cluster, the service account gives what the config leaves out.
Result<Settings> load_settings(const Json& section);

}  // namespace fleet::kubernetes
