#pragma once

#include "sdk/call.h"
#include "sdk_http/http.h"

// PlayFab's GSDK, whose game polls its host. These read and write its JSON; sdk::Call has the rules.
namespace fleet::sdk_playfab {

// Its C++ SDK rests for a second after each answer, so it hears of a match sooner only if a beat is kept waiting. But
// after a second Java's gives up, and Unreal's sends another.
inline constexpr Millis kLongestHold = 700ms;

// Nothing, for a request that is not the GSDK's. It may block for `longest_hold`.
std::optional<sdk_http::Response> answer(const sdk_http::Request& request, const sdk::Call& call,
                                         Millis longest_hold = kLongestHold);

}  // namespace fleet::sdk_playfab
