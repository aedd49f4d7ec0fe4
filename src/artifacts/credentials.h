#pragma once

#include <array>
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

Result<Credentials> read_process_output(std::string_view output);

}  // namespace fleet::artifacts
