#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// A match's log and its core, on their way from its agent to Discovery's files.
namespace fleet::wire {

inline constexpr std::string_view kEvidence = "evidence";  // In the `can` of a welcome.

inline constexpr std::string_view kKeptLog = "log";
inline constexpr std::string_view kKeptCore = "core";
inline constexpr std::array<std::string_view, 2> kEvidenceKinds = {kKeptLog, kKeptCore};

inline constexpr int64_t kMaxKeptLogBytes = 64 << 20;
inline constexpr int64_t kMaxCoreMb = 64 << 10;
inline constexpr size_t kMaxProblemLength = 400;

// Each part is the body of one PUT, and is small enough for the usual limit of a proxy. The last goes first.
inline constexpr int64_t kEvidencePartBytes = 1'000'000;
inline constexpr std::string_view kEvidencePrefix = "/v1/files/evidence/";
inline constexpr std::string_view kEvidenceRoute = "/v1/files/evidence/{serverId}/{fileId}/{kind}/{part}";

constexpr int64_t evidence_parts(int64_t size) {
  return (size / kEvidencePartBytes) + (size % kEvidencePartBytes == 0 ? 0 : 1);
}

}  // namespace fleet::wire
