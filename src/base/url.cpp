#include "base/url.h"

#include <algorithm>

#include "base/text.h"

namespace fleet {

std::string HostPort::str() const {
  return host.find(':') == std::string::npos ? cat(host, ":", port) : cat("[", host, "]:", port);
}

Result<HostPort> parse_host_port(std::string_view text, std::optional<uint16_t> default_port) {
  if (text.find('@') != std::string_view::npos) return Error{"must not hold a user name or password"};
  const size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (colon == std::string_view::npos) {
    if (!default_port || host.empty()) return Error{"must be HOST:PORT"};
    return HostPort{std::string(host), *default_port};
  }
  const auto port = parse_integer(text.substr(colon + 1));
  if (!port || *port < 0 || *port > UINT16_MAX) return Error{"needs a port from 0 to 65535"};
  if (host.empty()) return Error{"needs a host before the port (0.0.0.0 listens on every address)"};
  return HostPort{std::string(host), static_cast<uint16_t>(*port)};
}

std::string Url::host_header() const {
  const std::string both = server.str();
  return server.port == (tls ? 443 : 80) ? both.substr(0, both.rfind(':')) : both;
}

std::string Url::origin() const { return cat(tls ? "https://" : "http://", host_header()); }

Result<PortRange> parse_port_range(std::string_view text) {
  const auto ends = split(text, '-');
  const int64_t first = parse_integer(ends.front()).value_or(0);
  const int64_t last = parse_integer(ends.back()).value_or(0);
  if (ends.size() != 2 || first < 1 || last < first || last > UINT16_MAX) {
    return Error{"must be FIRST-LAST, as in 7777-7999"};
  }
  return PortRange{static_cast<uint16_t>(first), static_cast<uint16_t>(last)};
}

Result<Url> parse_url(std::string_view text) {
  Url url{.tls = text.starts_with("https://")};
  if (!url.tls && !text.starts_with("http://")) return Error{"must start with http:// or https://"};
  if (std::ranges::any_of(text, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    return Error{"must be ASCII without spaces; percent-encode anything else"};
  }
  text.remove_prefix(text.find("//") + 2);
  text = text.substr(0, text.find('#'));
  const size_t target = std::min(text.find_first_of("/?"), text.size());
  const auto server = parse_host_port(text.substr(0, target), url.tls ? 443 : 80);
  if (!server) return server.error();
  url.server = *server;
  url.target = cat(text.substr(target).starts_with('?') ? "/" : "", text.substr(target));
  return url;
}

}  // namespace fleet
