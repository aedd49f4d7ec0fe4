#include "node/core/addresses.h"

#include <arpa/inet.h>
#include <algorithm>

#include "base/text.h"

namespace fleet::node {

namespace {

bool is_address(int family, std::string_view text) {
  in6_addr unused{};
  return is_word(text, ".:", 1, INET6_ADDRSTRLEN) && inet_pton(family, std::string(text).c_str(), &unused) == 1;
}

bool begins_with_escape(std::string_view text) {
  const auto is_hex = [](unsigned char letter) { return std::isxdigit(letter) != 0; };
  return text.size() >= 3 && text.front() == '%' && is_hex(text[1]) && is_hex(text[2]);
}

}  // namespace

bool is_ipv4(std::string_view text) { return is_address(AF_INET, text); }

bool is_host(std::string_view text) {
  const auto server = parse_host_port(text, 80);
  if (!server) return false;
  if (text.starts_with('[')) return is_address(AF_INET6, server->host);
  // To a URL's parser, a name that ends in a number is an IPv4 address.
  if (is_digits(split(server->host, '.').back(), 1, SIZE_MAX)) return is_ipv4(server->host);
  return is_word(server->host, ".-_", 1, 253);
}

bool is_controller_path(std::string_view text) {
  return text.starts_with('/') && is_word(text, "-._~!$&'()*+,;=:@/%", 1, 255) &&
         with_stray_percents_escaped(text) == text;
}

std::string with_stray_percents_escaped(std::string_view path) {
  std::string escaped;
  for (; !path.empty(); path.remove_prefix(1)) {
    escaped += path.front();
    if (path.front() == '%' && !begins_with_escape(path)) escaped += "25";
  }
  return escaped;
}

Result<Url> parse_demo_url(std::string_view text) {
  const size_t after_scheme = std::min(text.find("://"), text.size());
  const size_t after_host = std::min(text.find_first_of("/?#", after_scheme + 3), text.size());
  std::string plain = lower(text.substr(0, after_host));
  if (std::ranges::any_of(plain, [](unsigned char byte) { return byte > '~'; })) {
    return Error{"must have its host in ASCII; write an international name in its xn-- form"};
  }
  for (const char& byte : text.substr(after_host)) {
    const std::string_view one(&byte, 1);
    plain += byte == ' ' || static_cast<unsigned char>(byte) > '~' ? percent_encode(one) : std::string(one);
  }
  return parse_url(plain);
}

}  // namespace fleet::node
