#include "config/placeholders.h"

#include "base/text.h"

namespace fleet::config {

namespace {

// Empty for a name that is no placeholder.
Result<std::string> value_of(const Placeholders& known, std::string_view name) {
  constexpr std::string_view kNamedPort = "port.";
  if (name == "id") return known.id;
  if (name == "sdk_port") {
    if (known.sdk_port) return cat(*known.sdk_port);
    return Error{"has {sdk_port}, which is not known in time when --sdk-port is 0"};
  }
  if (name != "port" && !name.starts_with(kNamedPort)) return std::string();
  for (const auto& [port_name, port] : known.ports) {
    if (name == "port" || name.substr(kNamedPort.size()) == port_name) return cat(port);
  }
  return Error{cat("has {", name, "}, but no such --port is given")};
}

}  // namespace

Result<std::string> Placeholders::fill(std::string_view text) const {
  std::string filled;
  for (size_t close = 0; (close = text.find('}')) != std::string_view::npos; text.remove_prefix(close + 1)) {
    const size_t open = text.rfind('{', close);
    const bool may_be_ours = open != std::string_view::npos && !text.substr(0, open).ends_with('$');
    Result<std::string> value = may_be_ours ? value_of(*this, text.substr(open + 1, close - open - 1)) : std::string();
    if (!value) return value;
    filled += value->empty() ? std::string(text.substr(0, close + 1)) : cat(text.substr(0, open), *value);
  }
  return cat(filled, text);
}

}  // namespace fleet::config
