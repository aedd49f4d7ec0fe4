#pragma once

#include "base/field.h"
#include "base/url.h"
#include "net/http_client.h"
#include "service/history/events.h"

namespace fleet::history {

// A receiver of events, as Discovery's config names it.
struct Webhook {
  std::string app;
  std::string name;
  Url url;
  EventFilter filter;
  std::string secret_file;
  std::string secret_variable;
  std::string ca_file;
  std::string fingerprint;  // Of its URL and its generation. A 410 stops it for as long as this stays the same.

  // From its files and its variable, by load().
  std::vector<std::string> keys;
  net::TlsContext tls;

  Result<> load();
  net::HttpRequest request_for(const std::string& id, const std::string& body,
                               Seconds sent_at) const;  // By Standard Webhooks.
};

Webhook read_webhook(const Field& field, const std::string& app);

}  // namespace fleet::history
