#include "artifacts/credential_cache.h"

#include "base/text.h"
#include "io/process.h"

namespace fleet::artifacts {

void CredentialCache::get(const Then& then) {
  const auto found = find_credentials();
  if (!found) return then(found.error());
  if (found->command != source_.command) forget();
  source_ = *found;
  if (source_.command.empty()) return then(source_.keys);
  if (printed_ && io::wall_clock() + kRenewalMargin < printed_->expires_at) return then(*printed_);
  is_busy_ = true;
  run_(source_.command, [this, then](const Result<std::string>& output) {
    is_busy_ = false;
    then(take_output(output));
  });
}

Result<Credentials> CredentialCache::take_output(const Result<std::string>& output) {
  const Result<Credentials> keys = output ? read_process_output(*output) : output.error();
  if (keys) printed_ = *keys;
  if (printed_ && io::wall_clock() < printed_->expires_at) return *printed_;  // Valid keys outlast a failed renewal.
  if (!keys) return Error{"credential_process failed: " + keys.error().message};
  return Error{"credential_process printed credentials that expired at " + rfc3339(keys->expires_at)};
}

}  // namespace fleet::artifacts
