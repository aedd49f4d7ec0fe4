#pragma once

#include "service/players/settings.h"

// Players' tokens, which are JWTs: anonymous ones that we sign with HS256, and a studio's own with ES256.
namespace fleet::players {

inline constexpr Seconds kAnonymousLifetime = 6h;
inline constexpr Seconds kLongestLifetime = 24h;
inline constexpr size_t kLeastSecretBytes = 32;

std::string issue_token(const std::string& app, const std::string& player, std::string_view secret, Time now);

// Gives the player's id. An error's code is the reason for the refusal.
Result<std::string> check_token(std::string_view token, const std::string& app, const TokenSettings& settings,
                                std::string_view secret, Time now);

}  // namespace fleet::players
