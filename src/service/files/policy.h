#pragma once

#include <set>

#include "base/field.h"
#include "service/files/records.h"

// The rules of an app's files, with no I/O.
namespace fleet::files {

using PushedBuilds = std::map<std::string, PushedBuild>;  // By id.

// An app's `files` in Discovery's config.
struct Policy {
  static constexpr size_t kMaxPushes = 256;
  static constexpr size_t kMaxBuilds = 5000;

  int64_t quota_bytes = int64_t{512'000} << 20;
  Seconds keep_unused = 24h;
  int64_t evidence_bytes = int64_t{20'480} << 20;  // Matches' logs and cores, which are beside the quota.

  // How long a push that has fallen silent holds off sweeps, and so can go on where it stopped. Room comes first.
  Millis push_lifetime(const Space& space) const {
    return std::min<Millis>(keep_unused, space.bytes > quota_bytes / 4 * 3 ? 2min : 60min);
  }
  // How long blobs stay when it is in doubt whether they are needed.
  Millis time_of_doubt() const { return 7 * keep_unused; }

  Result<> begin_push(Space& space, const std::string& push, Time now) const;
  Result<> admit(Space& space, const std::string& push, int64_t bytes, Time now) const;

  // The builds that a sweep would drop, or nothing if none is due.
  std::optional<std::vector<std::string>> plan_sweep(const Space& space, const PushedBuilds& builds,
                                                     const std::set<std::string>& in_revisions, Time now) const;
};

Policy read_policy(const Field& field);

Result<> check_is_under_way(const Space& space, const std::string& push);
// A push's id begins with its build's, so that one which finishes can end those of the same folder that were killed.
void end_pushes(Space& space, std::string_view id_or_build);
void begin_sweep(Space& space, Time now);  // It ends the pushes that have fallen silent.
// Whether the sweep that began that generation may remove a blob, given those of the builds that it kept.
bool is_garbage(const std::string& blob, int64_t generation, const std::set<std::string>& needed);

}  // namespace fleet::files
