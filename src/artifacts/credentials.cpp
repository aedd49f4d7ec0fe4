#include "artifacts/credentials.h"

#include <unistd.h>
#include <algorithm>
#include <ctime>
#include <map>

#include "base/json.h"
#include "base/text.h"
#include "io/fd.h"
#include "io/process.h"
#include "io/secret.h"
#include "process/output_of.h"

namespace fleet::artifacts {

namespace {

using Profile = std::map<std::string, std::string, std::less<>>;

bool has_variables() { return !io::environment(kCredentialVariables[0]).empty(); }

bool can_sign_with(const Credentials& keys) {
  const auto fits_a_header = [](const std::string& text) { return printable(text) == text; };
  return !keys.key_id.empty() && !keys.secret.empty() && fits_a_header(keys.key_id) &&
         fits_a_header(keys.session_token);
}

Result<CredentialSource> read_variables() {
  CredentialSource source{
      .name = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY",
      .renewal = "keys in variables cannot be renewed, so use a credentials file or a credential_process"};
  const std::array parts = {&source.keys.key_id, &source.keys.secret, &source.keys.session_token};
  for (size_t index = 0; index < parts.size(); ++index) {
    const auto part = io::read_secret(kCredentialVariables[index]);
    if (!part) return part.error();
    *parts[index] = *part;
  }
  if (!can_sign_with(source.keys)) return Error{"a bucket needs both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"};
  return source;
}

// The credentials file heads a profile with [NAME], and the config file with [profile NAME].
Profile read_profile(std::string_view text, const std::string& name) {
  Profile profile;
  bool is_inside = false;
  for (const std::string_view row : split(text, '\n')) {
    const std::string_view line = trim(row);
    if (line.starts_with('[')) {
      std::string_view heading = trim(line.substr(1, line.find(']') - 1));
      if (heading.starts_with("profile ")) heading = trim(heading.substr(heading.find(' ')));
      is_inside = heading == name;
    } else if (const size_t equals = line.find('='); is_inside && equals != std::string_view::npos) {
      profile[lower(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));  // A comment is an unknown key.
    }
  }
  return profile;
}

// Quotes and backslashes work as in a shell, but nothing is expanded. An image may have no shell.
std::optional<std::vector<std::string>> split_command(std::string_view line) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (quote == 0 && (letter == ' ' || letter == '\t')) {
      is_in_word = false;
      continue;
    }
    if (!is_in_word) words.emplace_back();
    is_in_word = true;
    const char next = at + 1 < line.size() ? line[at + 1] : '\0';
    const bool escapes = next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')));
    if (letter == '\\' && escapes) {
      words.back() += line[++at];
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (letter == quote) {
      quote = 0;
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) return std::nullopt;
  return words;
}

Result<CredentialSource> source_in(Profile profile, const std::string& file) {
  if (profile.contains("aws_access_key_id")) {
    const Credentials keys{profile["aws_access_key_id"], profile["aws_secret_access_key"],
                           profile["aws_session_token"]};
    if (!can_sign_with(keys)) return Error{file + " needs both aws_access_key_id and aws_secret_access_key, as text"};
    return CredentialSource{.keys = keys, .name = "the keys in " + file, .renewal = "write new ones to " + file};
  }
  const auto command = split_command(profile["credential_process"]);
  if (!command || command->empty()) return Error{cat("credential_process in ", file, " is empty or has an open quote")};
  return CredentialSource{
      .command = *command, .name = "the keys from credential_process", .renewal = "credential_process is run again"};
}

Result<Credentials> read_process_output(std::string_view output) {
  const auto printed = Json::parse(output);
  if (!printed || (*printed)["Version"].integer() != 1) return Error{R"(it did not print JSON with "Version": 1)"};
  Credentials keys{(*printed)["AccessKeyId"].text(), (*printed)["SecretAccessKey"].text(),
                   (*printed)["SessionToken"].text()};
  if (!can_sign_with(keys)) return Error{"it did not print an AccessKeyId and a SecretAccessKey, as text"};
  if (const Json& expiration = (*printed)["Expiration"]; !expiration.is_null()) {
    const std::optional<Time> time = parse_rfc3339(expiration.text());
    if (!time) return Error{"its Expiration is not a time such as 2026-12-01T18:30:00Z"};
    keys.expires_at = *time;
  }
  return keys;
}

}  // namespace

std::vector<std::string> credential_files() {
  if (has_variables()) return {};
  std::vector<std::string> files;
  for (const auto& [variable, usual] :
       {std::pair{"AWS_SHARED_CREDENTIALS_FILE", "/.aws/credentials"}, {"AWS_CONFIG_FILE", "/.aws/config"}}) {
    std::string path = io::environment(variable);
    if (path.empty()) path = io::environment("HOME") + usual;
    if (eaccess(path.c_str(), F_OK) == 0) files.push_back(path);
  }
  return files;
}

Result<CredentialSource> find_credentials() {
  constexpr size_t kMaxBytes = 1 << 20;
  if (has_variables()) return read_variables();
  std::string name = io::environment("AWS_PROFILE");
  if (name.empty()) name = "default";
  for (const std::string& file : credential_files()) {
    const auto text = io::read_file(file, kMaxBytes);
    // The error's code is dropped, since the uploader would blame it on the file being sent.
    if (!text) return Error{text.error().message};
    const Profile profile = read_profile(*text, name);
    if (profile.contains("aws_access_key_id") || profile.contains("credential_process")) {
      return source_in(profile, file);
    }
  }
  return Error{cat("a bucket needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or keys or a ",
                   "credential_process for the profile \"", name,
                   "\" in AWS_SHARED_CREDENTIALS_FILE or AWS_CONFIG_FILE (by default, in ~/.aws)")};
}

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

// What the command says of its failure is dropped, since that may hold a secret.
BlockingCredentials::BlockingCredentials()
    : cache_([](const std::vector<std::string>& arguments, const CommandDone& done) {
        const auto output = process::output_of(arguments, 30s);
        done(!output && output.error().code == "failed" ? Error{"it exited with a status other than 0"} : output);
      }) {}

Result<Credentials> BlockingCredentials::get() {
  Result<Credentials> keys;
  cache_.get([&](const Result<Credentials>& found) { keys = found; });
  return keys;
}

}  // namespace fleet::artifacts
