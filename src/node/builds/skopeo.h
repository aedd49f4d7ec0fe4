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
  return Error{cause};
}

}  // namespace fleet::node
