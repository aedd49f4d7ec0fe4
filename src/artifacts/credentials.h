#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// Where a bucket's keys come from, in the places and formats that AWS's own tools use. No error repeats a key.
namespace fleet::artifacts {

inline constexpr std::array<const char*, 3> kCredentialVariables = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                                                                    "AWS_SESSION_TOKEN"};

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string session_token;
  Time expires_at = kNever;  // By the wall clock. Only a credential_process says.
};

// Either the keys, or the command that prints them.
struct CredentialSource {
  Credentials keys;
  std::vector<std::string> command;
  std::string name;     // For "check …".
  std::string renewal;  // What the operator should do once they have expired.
};

// The variables if they are set; else the profile in the credentials file, and then in the config file. The files are
// read on each call.
Result<CredentialSource> find_credentials();
std::vector<std::string> credential_files();  // Those of the two that exist, unless the variables are used.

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

// The same for a thread that may block.
class BlockingCredentials {
 public:
  BlockingCredentials();

  Result<Credentials> get();
  void forget() { cache_.forget(); }

 private:
  CredentialCache cache_;
};

}  // namespace fleet::artifacts
