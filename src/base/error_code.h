#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace fleet {

// Every code that our programs give or look for. Those that leave a program are in the manual, and keep their spelling.
inline constexpr auto kErrorCodes = std::to_array<std::string_view>(
    {// Of any request.
     "", "caller_gone", "failed", "invalid_request", "lost", "not_found", "offline", "rate_limited", "scope",
     "shutting_down", "too_large", "unauthenticated", "unreachable", "unsupported_request", "usage",
     // Of the SDK and the console.
     "console_offline", "console_timeout", "full", "malformed", "nonsense", "not_http2", "refused", "stale",
     "unimplemented", "reinstall_requires_image_source",
     // Of grants.
     "agent_push_unavailable", "allocation_confirmed", "allocation_reused", "contention", "context_too_large",
     "counter_full", "draining", "in_use", "no_capacity", "no_match", "no_seats", "not_loaded", "reservation_id_taken",
     "retiring", "seats_exceed_capacity", "seats_unavailable", "server_not_in_session", "too_many_open_seats",
     "too_many_reservations", "ttl_too_long", "unknown_allocation",
     // Of tickets.
     "already_matched", "being_placed", "invalid_ticket_id", "max_latency_without_map", "min_session_below_party",
     "min_session_too_large", "no_location_within_ceiling", "party_fills_session_for_player", "party_too_large",
     "party_too_large_for_player", "relax_after_too_long", "relaxation_incomplete", "rule_without_attribute",
     "session_too_small_for_player", "ticket_id_taken", "too_many_attributes", "too_many_latency_entries",
     "too_many_tickets",
     // Of players' tokens, and of servers with no agent.
     "anonymous_tokens_disabled", "anonymous_tokens_unavailable", "audience_mismatch", "bad_signature",
     "invalid_claims", "invalid_sub", "ip_cap", "lifetime_too_long", "malformed_token", "missing_claim",
     "no_signing_keys", "self_hosted_cap", "server_id_taken", "signed_tokens_disabled", "token_expired",
     "token_not_yet_valid", "unknown_kid", "unsupported_alg",
     // Of the store, the config and deployments.
     "config_changed", "cursor_expired", "no_canary", "no_earlier_revision", "no_history", "revision_changed",
     "store_unavailable", "too_many_deployments",
     // Of Discovery's files, and of builds.
     "blob_damaged", "blob_missing", "files_full", "files_unavailable", "image_unavailable", "no_files", "not_kept",
     "push_expired", "unknown_build",
     // Of nodes.
     "allocation_in_use", "cs2_not_installed", "cs2_outdated", "demo_header_value_required", "demo_recording",
     "demo_uploading", "image_missing", "image_not_allowed", "maintenance_running", "no_free_slot", "node_unavailable",
     "plugin_offline", "plugin_status_timeout", "slot_held", "slot_token_required", "slots_held", "unknown_demo",
     "unknown_slot",
     // These stay inside one program.
     "afresh", "again", "ignored", "newer", "senseless", "stopped", "unknown_tool", "unreadable",
     // The system's.
     "EACCES", "ENOENT", "ENOTDIR", "EPERM", "EROFS"});

// What an error tells a program. It is not an enum, since a peer or the system may give a code that we pass on without
// knowing it. But one that is written in our source must be in the list, so a misspelt one does not compile.
class ErrorCode {
 public:
  ErrorCode() = default;
  consteval ErrorCode(const char* listed) : ErrorCode(foreign(listed)) {
    if (std::ranges::count(kErrorCodes, str()) == 0) throw "add this code to kErrorCodes";
  }
  // A code is cut at 63 bytes, which is far above any in the manual.
  static constexpr ErrorCode foreign(std::string_view text) {
    ErrorCode code;
    text.copy(code.text_.data(), kMaxBytes);
    return code;
  }

  constexpr std::string_view str() const { return text_.data(); }
  bool empty() const { return str().empty(); }
  bool operator==(const ErrorCode&) const = default;

 private:
  static constexpr size_t kMaxBytes = 63;

  std::array<char, kMaxBytes + 1> text_{};
};

}  // namespace fleet
