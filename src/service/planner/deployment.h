#pragma once

#include "service/planner/deployment_file.h"
#include "service/planner/place.h"
#include "service/planner/track_record.h"

namespace fleet::planner {

struct Revision {
  Revision(int64_t its_number, wire::ServerTemplate its_template, Time now);

  int64_t number;
  wire::ServerTemplate server_template;
  wire::ByName<int64_t> capacities;  // Of the counters and lists that its config declares.
  Resources needs = Resources::of_server(server_template.resources.size);  // Of each of its servers.
  ServerKind kind{server_template.provider(), server_template.build.kind(), server_template.tolerates_spot};
  Seconds term_timeout;
  bool uploads_files = false;
  bool has_private_labels = false;
  Time created_at;
  Time superseded_at;    // When a later release took its place. Zero if none has, or the deployment has returned to it.
  bool is_good = false;  // It was released, and has been neither rolled back nor undeployed.
  bool is_lost = false;  // It stands for the servers of a deployment that was set aside. No more of it can be started.
  // Another was deployed during its watch, which goes on if the deployment returns to this one.
  bool is_watch_unfinished = false;
  TrackRecord track_record;
};

enum class Stage : uint8_t {
  trial,    // No server of the revision has shown yet that it works.
  failed,   // The trial has run out, and there is nothing to return to. It is still tried.
  canary,   // It has its share of the matches, until it is promoted.
  rolling,  // It is released, and replaces the others.
  complete,
  removing,
};
inline constexpr std::array<std::string_view, 6> kStages = {"trial",   "failed",   "canary",
                                                            "rolling", "complete", "removing"};

// A deployment as the store keeps it, and the steps that its rollout can take.
struct Deployment {
  static constexpr size_t kKeptRevisions = 10;
  static constexpr int64_t kLostRevision = 0;  // Of an adopted launch whose own revision the store does not have.

  std::string name;
  std::vector<Revision> revisions;  // Oldest first.
  int64_t target = 0;
  Policy policy;
  Json policy_in_file;  // `fleetctl scale` holds until a file brings another.

  Stage stage = Stage::trial;
  Time since;            // When `target` became that.
  Time released_at;      // When the operator last got what they asked for.
  Time lost_launch_at;   // When an adopted server was started whose rollout the store has lost.
  Time watched_until;    // For matches that crash, and games that fail to start.
  int64_t rejected = 0;  // The revision that it was rolled back from.
  std::string why;       // That, or why it has failed.

  // Stands for a stored record that cannot be read, or for a missing one whose servers run. It is never stored, and no
  // plan starts or ends a server for it.
  bool is_set_aside = false;
  bool is_missing = false;

  static Deployment set_aside(std::string name, std::string_view problem);
  static Deployment missing(std::string name);
  // What takes the place of one that is set aside: it is being removed, until a file is applied to it.
  Deployment emptied(int64_t last_revision, Time now) const;

  const Revision* find(int64_t number) const;
  const Revision* fallback() const;  // The last good one before the target.
  // The revision that keeps the buffer, and any that is being tried beside it.
  const Revision& serving() const;
  const Revision* candidate() const;
  // The last good one with another version than the serving one's, while matches that name that version may start it.
  const Revision* previous(Time now) const;
  Time kept_until(const Revision& revision) const { return revision.superseded_at + policy.keep_previous; }
  // Whether a server was started for matches that name its version, and so is for no others. That outlasts the time for
  // which its revision is kept. The servers that a release found running are not among them: they serve until replaced.
  bool needs_version(const Launch& launch) const;
  bool watches(int64_t revision, Time now) const { return revision == target && now < watched_until; }

  Time judged_since() const;  // Earlier launches of the target say nothing of it.
  bool is_behind_its_servers() const { return stage >= Stage::rolling && lost_launch_at > released_at; }
  // Whether a server whose revision the store has lost counts as one of the serving revision's. It does until the next
  // release, so that neither an older store nor a bad build takes its place.
  bool protects(const Launch& launch) const;
  // Whether a caller who has seen that revision may still act on the deployment.
  Result<> check_is_current(int64_t number) const;

  void apply(const DeploymentFile& file, Time now);
  void try_beside_lost_servers(Time now);         // After the first file since it was set aside.
  bool take_in(const Launch& adopted, Time now);  // False if that changes nothing.
  void count(const Launch& ended);                // In its revision's track record.
  void passed_trial(Time now);
  void failed_trial(const std::string& reason, Time now);
  Result<> promote(Time now);
  Result<> roll_back(std::string reason, Time now);
  Result<> roll_back_on_request(Time now);  // That also ends the protection of servers that the store has lost.
  bool was_rolled_back_on_request() const { return rejected != 0 && why == kRequested; }

 private:
  static constexpr const char* kRequested = "an operator asked for it";

  void add_revision(const wire::ServerTemplate& server_template, Time now);
  void begin(int64_t number, Stage first, Time now);
  void release(Time now);
  Revision& target_revision();
};

Json to_json(const Deployment& deployment);
Deployment read_deployment(const Field& record);
Result<Deployment> parse_deployment(std::string_view stored);

}  // namespace fleet::planner
