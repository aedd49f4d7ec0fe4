#include "service/providers/kubernetes/settings.h"

#include "base/text.h"
#include "io/process.h"
#include "io/secret.h"
#include "wire/labels.h"

namespace fleet::kubernetes {

namespace {

constexpr size_t kMaxSettingLength = 2000;
constexpr std::string_view kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/";

std::string own_clusters_url() {
  const std::string host = io::environment("KUBERNETES_SERVICE_HOST");
  const auto port = static_cast<uint16_t>(parse_integer(io::environment("KUBERNETES_SERVICE_PORT")).value_or(443));
  return host.empty() ? "" : "https://" + HostPort{host, port}.str();
}

void read_access(const Field& field, Settings& settings) {
  const bool is_own = !field["url"];
  if (is_own && own_clusters_url().empty()) field["url"].fail("is required outside a cluster");
  const auto url = parse_url(field["url"].text_or(own_clusters_url(), 1, kMaxSettingLength));
  if (!url) return field["url"].fail(url.error().message);
  settings.url = *url;
  if (settings.url.target.ends_with('/')) settings.url.target.pop_back();

  settings.token_file = field["tokenFile"].text_or(cat(kServiceAccount, "token"), 1, kMaxSettingLength);
  if (const auto token = io::read_secret("", settings.token_file); !token) {
    field["tokenFile"].fail("is of no use: " + token.error().message);
  }
  if (!url->tls) return;
  const auto tls =
      net::client_tls(field["caFile"].text_or(is_own ? cat(kServiceAccount, "ca.crt") : "", 1, kMaxSettingLength));
  if (!tls) return field["caFile"].fail("is of no use: " + tls.error().message);
  settings.tls = *tls;
}

std::string read_namespace(const Field& field) {
  const auto name = field ? field.text(1, kMaxSettingLength) : io::read_secret("", cat(kServiceAccount, "namespace"));
  if (!name || !wire::is_label_name(*name)) {
    field.fail(name ? "must be a namespace's name" : "is required outside a cluster");
  }
  return name ? *name : "";
}

Settings read_settings(const Field& top) {
  const Field field = top["kubernetes"];
  field.allow_only({"url", "tokenFile", "caFile", "namespace", "namespaces", "ports", "agentImage", "discoveryUrl",
                    "location", "requestsPerSecond"});
  Settings settings;
  read_access(field, settings);
  for (const auto& [app, name] : field["namespaces"].members(SIZE_MAX, kMaxIdLength)) {
    settings.namespaces[app] = read_namespace(name);
  }
  if (field["namespace"] || settings.namespaces.empty()) settings.name_space = read_namespace(field["namespace"]);
  if (const Field ports = field["ports"]) {
    const auto range = parse_port_range(ports.json().text());
    range ? void(settings.ports = *range) : ports.fail(range.error().message);
  }
  settings.agent_image = field["agentImage"].text(1, kMaxSettingLength);
  settings.discovery_url = field["discoveryUrl"].text(1, kMaxSettingLength);
  if (const auto url = parse_url(settings.discovery_url); !url) field["discoveryUrl"].fail(url.error().message);
  settings.location = field["location"].text_or("", 1, kMaxIdLength);
  settings.requests_per_second = field["requestsPerSecond"].integer_or(settings.requests_per_second, 5, 2000);
  return settings;
}

}  // namespace

Result<Settings> load_settings(const Json& section) { return read_json(Json{{"kubernetes", section}}, read_settings); }

}  // namespace fleet::kubernetes
