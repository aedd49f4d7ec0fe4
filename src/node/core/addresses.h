#pragma once

#include "base/url.h"

// The hosts, paths and URLs of a node's config, as Ankor's protocol allows them.
namespace fleet::node {

bool is_ipv4(std::string_view text);
bool is_host(std::string_view text);  // With an optional port.
bool is_controller_path(std::string_view text);

std::string with_stray_percents_escaped(std::string_view path);

// Takes a URL as people write it: the scheme in any case, and any letters in its path and query.
Result<Url> parse_demo_url(std::string_view text);

}  // namespace fleet::node
