#include "service/players/tokens.h"

#include <openssl/crypto.h>
#include <algorithm>

#include "base/text.h"
#include "net/sha256.h"

namespace fleet::players {

namespace {

constexpr std::string_view kOwnIssuer = "pingcore-discovery";
constexpr size_t kMaxTokenBytes = 4096;
constexpr double kClockSkewSeconds = 60;

struct Jwt {
  Json header;
  Json claims;
  std::string_view signed_text;
  std::string signature;

  // Only this picks the algorithm and the key. The header must agree, and is believed in nothing.
  bool is_anonymous() const { return claims["iss"] == kOwnIssuer; }
};

std::string to_base64url(std::string_view bytes) {
  std::string text = net::base64_of(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<Jwt> parse_jwt(std::string_view token) {
  constexpr int kMaxDepth = 8;
  if (!is_word(token, "-_.", 1, kMaxTokenBytes)) return std::nullopt;
  const auto parts = split(token, '.');
  if (parts.size() != 3) return std::nullopt;
  const auto header = Json::parse(net::from_base64(parts[0]).value_or(""), kMaxDepth);
  const auto claims = Json::parse(net::from_base64(parts[1]).value_or(""), kMaxDepth);
  const auto signature = net::from_base64(parts[2]);
  const auto is_object = [](const Result<Json>& part) { return part && part->as<Json::Object>() != nullptr; };
  if (!is_object(header) || !is_object(claims) || !signature || !(*header)["crit"].is_null()) return std::nullopt;
  return Jwt{*header, *claims, token.substr(0, token.rfind('.')), *signature};
}

Error bad_signature() { return {"the token's signature is wrong", "bad_signature"}; }

Result<> check_own_signature(const Jwt& jwt, const TokenSettings& settings, std::string_view secret) {
  if (!settings.anonymous) return Error{"this app takes no anonymous tokens", "anonymous_tokens_disabled"};
  if (secret.empty()) return Error{"this Discovery has no FLEET_PLAYER_SECRET", "anonymous_tokens_unavailable"};
  if (jwt.header["alg"] != "HS256") return Error{"an anonymous token's alg must be HS256", "unsupported_alg"};
  const std::string right = net::hmac_sha256(secret, jwt.signed_text);
  return jwt.signature.size() == right.size() && CRYPTO_memcmp(jwt.signature.data(), right.data(), right.size()) == 0
             ? Result<>()
             : bad_signature();
}

Result<> check_studios_signature(const Jwt& jwt, const TokenSettings& settings) {
  if (!settings.takes_signed) return Error{"this app takes no signed tokens", "signed_tokens_disabled"};
  if (jwt.header["alg"] != "ES256") return Error{"a signed token's alg must be ES256", "unsupported_alg"};
  if (settings.keys.empty()) return Error{"this app lists no public key", "no_signing_keys"};
  const Json& id = jwt.header["kid"];
  const auto may_be_it = [&](const PublicKey& key) { return id.is_null() || key.id.empty() || key.id == id.text(); };
  if (std::ranges::none_of(settings.keys, may_be_it)) {
    return Error{"this app lists no key with the token's kid", "unknown_kid"};
  }
  const auto has_signed = [&](const PublicKey& key) {
    return may_be_it(key) && key.has_signed(jwt.signed_text, jwt.signature);
  };
  return std::ranges::any_of(settings.keys, has_signed) ? Result<>() : bad_signature();
}

Result<> check_times(const Json& claims, Time now) {
  const auto issued = claims["iat"].number();
  const auto expires = claims["exp"].number();
  const auto valid_from = claims["nbf"].is_null() ? issued : claims["nbf"].number();
  if (!issued || !expires || !valid_from || *expires <= *issued) {
    return Error{"iat, exp and nbf must be seconds, with exp after iat", "invalid_claims"};
  }
  const double seconds = std::chrono::duration<double>(now.time_since_epoch()).count();
  if (seconds >= *expires) return Error{"the token has expired", "token_expired"};
  if (seconds + kClockSkewSeconds < std::max(*issued, *valid_from)) {
    return Error{"the token is not valid yet", "token_not_yet_valid"};
  }
  if (*expires - *issued > static_cast<double>(kLongestLifetime.count())) {
    return Error{"a token may last 24 hours", "lifetime_too_long"};
  }
  return {};
}

}  // namespace

std::string issue_token(const std::string& app, const std::string& player, std::string_view secret, Time now) {
  const int64_t issued = epoch_ms(now) / 1000;
  const Json claims{{"iss", kOwnIssuer},
                    {"sub", player},
                    {"aud", app},
                    {"iat", issued},
                    {"exp", issued + kAnonymousLifetime.count()}};
  const std::string text = cat(to_base64url(R"({"alg":"HS256","typ":"JWT"})"), ".", to_base64url(claims.dump()));
  return cat(text, ".", to_base64url(net::hmac_sha256(secret, text)));
}

Result<std::string> check_token(std::string_view token, const std::string& app, const TokenSettings& settings,
                                std::string_view secret, Time now) {
  const auto jwt = parse_jwt(token);
  if (!jwt) return Error{"the token is neither a known one nor a JWT", "malformed_token"};
  const Result<> is_signed =
      jwt->is_anonymous() ? check_own_signature(*jwt, settings, secret) : check_studios_signature(*jwt, settings);
  if (!is_signed) return is_signed.error();

  const Json& claims = jwt->claims;
  for (const char* name : {"sub", "aud", "iat", "exp"}) {
    if (claims[name].is_null()) return Error{cat("the token has no ", name), "missing_claim"};
  }
  const std::string& player = claims["sub"].text();
  if (!is_word(player, "_.:@-", 1, 128) || player.starts_with("anon:") != jwt->is_anonymous()) {
    return Error{"sub must be 1 to 128 of A-Z a-z 0-9 _ . : @ -, and not begin with anon:", "invalid_sub"};
  }
  if (claims["aud"] != app && std::ranges::count(claims["aud"].items(), Json(app)) == 0) {
    return Error{"the token is for another app", "audience_mismatch"};
  }
  const Result<> is_current = check_times(claims, now);
  return is_current ? Result<std::string>(player) : is_current.error();
}

}  // namespace fleet::players
