#pragma once

#include <functional>

#include "artifacts/credentials.h"

namespace fleet::artifacts {

using CommandDone = std::function<void(const Result<std::string>& output)>;
using RunCommand = std::function<void(const std::vector<std::string>& arguments, const CommandDone& done)>;

// Gives the keys to sign the next request with. Files are read each time. What a credential_process printed is kept
// until it is about to expire, or is refused.
class CredentialCache {
 public:
  static constexpr Millis kRenewalMargin = 5min;

  using Then = std::function<void(const Result<Credentials>&)>;

  explicit CredentialCache(RunCommand run) : run_(std::move(run)) {}

  void get(const Then& then);  // Calls back at once, unless the command must run. One at a time.
  bool is_busy() const { return is_busy_; }
  void forget() { printed_.reset(); }
  const CredentialSource& source() const { return source_; }  // Of the last keys.

 private:
  Result<Credentials> take_output(const Result<std::string>& output);

  const RunCommand run_;
  CredentialSource source_;
  std::optional<Credentials> printed_;
  bool is_busy_ = false;
};

}  // namespace fleet::artifacts
