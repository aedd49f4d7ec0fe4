#include "service/files/policy.h"

#include <algorithm>

#include "base/text.h"
#include "wire/blobs.h"

namespace fleet::files {

Policy read_policy(const Field& field) {
  constexpr int64_t kYear = 365 * 86'400;
  field.allow_only({"quotaMb", "keepUnusedSeconds", "evidenceMb"});
  Policy policy;
  policy.quota_bytes = field["quotaMb"].integer_or(policy.quota_bytes >> 20, 0, int64_t{4} << 20) << 20;
  policy.keep_unused = Seconds(field["keepUnusedSeconds"].integer_or(policy.keep_unused.count(), 1, kYear));
  policy.evidence_bytes = field["evidenceMb"].integer_or(policy.evidence_bytes >> 20, 1, int64_t{4} << 20) << 20;
  return policy;
}

Result<> Policy::begin_push(Space& space, const std::string& push, Time now) const {
  const auto has_lapsed = [&](const auto& one) { return one.second + push_lifetime(space) <= now; };
  if (std::erase_if(space.pushes, has_lapsed) > 0) space.has_leftovers = true;
  if (space.pushes.size() >= kMaxPushes) return Error{cat(kMaxPushes, " pushes are unfinished"), "files_full"};
  space.pushes[push] = now;
  return {};
}

Result<> check_is_under_way(const Space& space, const std::string& push) {
  if (space.pushes.contains(push)) return {};
  return Error{"the push has been silent for too long, and was given up", "push_expired"};
}

Result<> Policy::admit(Space& space, const std::string& push, int64_t bytes, Time now) const {
  if (Result<> known = check_is_under_way(space, push); !known) return known;
  if (space.bytes + bytes > quota_bytes) {
    return Error{cat("the app's files would pass their quota of ", quota_bytes >> 20,
                     " MB: raise files.quotaMb in Discovery's config, or undeploy what is not needed",
                     space.pushes.size() > 1 ? "; what other pushes have left goes in two minutes" : ""),
                 "files_full"};
  }
  space.bytes += bytes;
  space.pushes[push] = now;
  return {};
}

std::optional<std::vector<std::string>> Policy::plan_sweep(const Space& space, const PushedBuilds& builds,
                                                           const std::set<std::string>& in_revisions, Time now) const {
  const auto is_under_way = [&](const auto& push) { return now < push.second + push_lifetime(space); };
  if (space.is_copy || now < space.unswept_until || std::ranges::any_of(space.pushes, is_under_way)) {
    return std::nullopt;
  }
  std::vector<std::string> unused;
  for (const auto& [id, build] : builds) {
    if (!in_revisions.contains(id) && build.used_at + keep_unused <= now) unused.push_back(id);
  }
  if (unused.empty() && space.pushes.empty() && !space.has_leftovers && !space.is_being_swept) return std::nullopt;
  return unused;
}

void end_pushes(Space& space, std::string_view id_or_build) {
  const auto is_meant = [&](const auto& push) { return push.first.starts_with(id_or_build); };
  if (std::erase_if(space.pushes, is_meant) > 0) space.has_leftovers = true;
}

// By the clock, so that a restored store passes the generations that were written after its backup.
void begin_sweep(Space& space, Time now) {
  space.generation = std::max(space.generation + 1, epoch_ms(now) / 1000);
  space.pushes.clear();
  space.has_leftovers = false;
  space.is_being_swept = true;
}

bool is_garbage(const std::string& blob, int64_t generation, const std::set<std::string>& needed) {
  // Cutting a draft's name at its dot leaves that of its blob.
  const auto written_in = wire::generation_of_blob(std::string_view(blob).substr(0, blob.find('.')));
  return written_in && *written_in < generation && !needed.contains(blob);
}

}  // namespace fleet::files
