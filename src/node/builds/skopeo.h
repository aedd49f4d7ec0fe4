#pragma once

#include "base/text.h"
#include "process/output_of.h"

namespace fleet::node {

// It logs as `time="…" level=fatal msg="…"`, of which the last part is the cause.
inline Result<std::string> skopeo(std::vector<std::string> arguments, Millis timeout,
                                  const std::function<bool()>& goes_on) {
  constexpr std::string_view kMark = " msg=";
  arguments.insert(arguments.begin(), "skopeo");
  auto output = process::output_of(arguments, timeout, goes_on);
  const size_t mark = output ? std::string::npos : output.error().message.find(kMark);
  if (mark == std::string::npos) return output;
  std::string cause = output.error().message.substr(mark + kMark.size());
  std::erase_if(cause, [](char letter) { return letter == '"' || letter == '\\'; });
  if (cause.starts_with("Error parsing image name")) cause.erase(0, cause.find(": ") + 2);  // Whatever has failed.
  const auto says = [&](std::string_view words) { return cause.find(words) != std::string::npos; };
  if (says("unauthorized") || says("denied")) cause += "; check the name, and run skopeo login on the node";
  if (says("x509:")) cause += "; put the registry's CA in /etc/containers/certs.d/HOST/ca.crt on the node";
  return Error{cause};
}

}  // namespace fleet::node
