#include "service/history/webhook.h"

#include "io/secret.h"
#include "net/sha256.h"

namespace fleet::history {

Webhook read_webhook(const Field& field, const std::string& app) {
  constexpr size_t kMaxPathLength = 4096;
  field.allow_only({"name", "url", "events", "secretFile", "secretEnv", "caFile", "generation"});
  Webhook hook{.app = app,
               .name = field["name"].text(1, kMaxIdLength),
               .secret_file = field["secretFile"].text_or("", 1, kMaxPathLength),
               .secret_variable = field["secretEnv"].text_or("", 1, kMaxIdLength),
               .ca_file = field["caFile"].text_or("", 1, kMaxPathLength)};
  if (!is_word(hook.name, "_.-", 1, kMaxIdLength)) field["name"].fail("must be of letters, digits and _ . -");
  const std::string address = field["url"].text(1, kMaxPathLength);
  if (const auto url = parse_url(address)) {
    hook.url = *url;
  } else {
    field["url"].fail(url.error().message);
  }
  hook.fingerprint = net::sha256_hex(cat(field["generation"].integer_or(1, 1, INT32_MAX), " ", address));
  if (hook.secret_file.empty() == hook.secret_variable.empty()) field.fail("must have one of secretFile and secretEnv");
  for (const Field& type : field["events"].items(kEventTypes.size())) {
    if (const Result<> added = hook.filter.add(type.text(1, kMaxIdLength)); !added) type.fail(added.error().message);
  }
  return hook;
}

Result<> Webhook::load() {
  constexpr std::string_view kPrefix = "whsec_";
  constexpr size_t kLeastKeyBytes = 24;
  const auto secrets = io::read_secret(secret_variable.c_str(), secret_file);
  if (!secrets) return secrets.error();
  for (const std::string_view secret : split(*secrets, ' ')) {
    const auto key = net::from_base64(secret.substr(secret.starts_with(kPrefix) ? kPrefix.size() : 0));
    if (!key || key->size() < kLeastKeyBytes) {
      return Error{
          cat(secret_file, secret_variable,
              " must hold whsec_ and at least 24 bytes in base64, as `echo whsec_$(openssl rand -base64 32)` prints")};
    }
    keys.push_back(*key);
  }
  const auto made = url.tls ? net::client_tls(ca_file) : net::TlsContext();
  if (!made) return made.error();
  tls = *made;
  return {};
}

net::HttpRequest Webhook::request_for(const std::string& id, const std::string& body, Seconds sent_at) const {
  const std::string signed_text = cat(id, ".", sent_at.count(), ".", body);
  std::vector<std::string> signatures;
  signatures.reserve(keys.size());
  for (const std::string& key : keys) signatures.push_back("v1," + net::base64_of(net::hmac_sha256(key, signed_text)));
  return {.method = "POST",
          .target = url.target,
          .headers = {{"Content-Type", "application/json"},
                      {"webhook-id", id},
                      {"webhook-timestamp", cat(sent_at.count())},
                      {"webhook-signature", join(signatures, " ")}},
          .body = body,
          .timeout = 15s,
          .max_answer_bytes = 1 << 20};
}

}  // namespace fleet::history
