#pragma once

// Every kind of record in Discovery's store. The kinds' names, and the records' keys, are store format 1: they never
// change. Each record belongs to an app and has the id that its comment names.

#include "service/store/table.h"
#include "wire/status.h"

namespace fleet::service {
struct AllocationClaim;
struct BackfillRefusal;
struct FleetConfig;
struct HeldSeats;
struct PoolDemand;
struct Retirement;
struct Server;
struct TicketRecord;
}  // namespace fleet::service
namespace fleet::planner {
struct Deployment;
struct Drain;
struct Launch;
struct Machine;
struct MachineGroupRecord;
struct NodeRecord;
struct ReleaseUsage;
}  // namespace fleet::planner
namespace fleet::nodes {
struct GameRun;
}
namespace fleet::players {
struct Heartbeat;
struct ProbeRecord;
}  // namespace fleet::players
namespace fleet::files {
struct PushedBuild;
struct Space;
}  // namespace fleet::files
namespace fleet::history {
struct Progress;
}

namespace fleet::schema {

using store::Table;

// Instances, which belong to no app.

// By instance: it is alive.
inline constexpr Table<bool> kInstances{.kind = "lease", .lifetime = 4s, .is_lease = true};
// By topic: what Kubernetes refuses the instance that leads. It lasts longer than the longest wait between two tries.
inline constexpr Table<std::string> kComplaints{.kind = "complaint", .lifetime = 45s, .is_lease = true};

// Servers, and what operators say of them.

// By server: its agent's last word. It is erased when the server leaves, or has been cut off for 10 minutes.
inline constexpr Table<service::Server> kServers{.kind = "server"};
// By server: the instance that has its socket. It is rewritten for each connection, and every write of the server's
// record expects its revision, so an instance that has lost the socket and does not know it yet overwrites nothing.
inline constexpr Table<std::string> kServerOwners{.kind = "owner"};
// By server. The lifetime runs only while the server is away.
inline constexpr Table<service::Retirement> kRetirements{.kind = "retire", .lifetime = 30 * 24h};
// With no id.
inline constexpr Table<service::FleetConfig> kFleetConfigs{.kind = "config"};
// By "backend" or "matchmaker": how many ready servers that one wants. Under "locations": where the matchmaker does.
inline constexpr Table<int64_t> kDesiredServers{.kind = "desired", .lifetime = 600s};
inline constexpr Table<wire::ByName<int64_t>> kDesiredLocations{.kind = "desired", .lifetime = 600s};

// Allocations and holds.

// By idempotency key. An open claim lasts until it is settled, and the lifetime is that of most confirmed ones.
inline constexpr Table<service::AllocationClaim> kClaims{
    .kind = "attempt", .lifetime = 600s, .raw_path = "answer.context"};
// By allocation: the server of a claim that was given up, where a match with that id is ended if it shows.
inline constexpr Table<ServerId> kTombstones{.kind = "abandoned", .lifetime = 24h};
// By reservation and owner: the id of its claim.
inline constexpr Table<std::string> kHoldClaims{.kind = "hold", .lifetime = kClaims.lifetime};
// By player: the ids of their holds' claims.
inline constexpr Table<std::vector<std::string>> kPlayerHolds{.kind = "player_holds", .lifetime = kClaims.lifetime};
// By server, for one with no agent: its holds by their ids, until the last runs out.
inline constexpr Table<wire::ByName<service::HeldSeats>> kHeldSeats{.kind = "seats"};
// By hold: the players whom it has let in, until it runs out.
inline constexpr Table<std::vector<std::string>> kAdmittedPlayers{.kind = "admitted"};
// By instance: the matches that wait there for a server.
inline constexpr Table<std::vector<service::PoolDemand>> kDemand{.kind = "demand", .lifetime = 6s, .is_lease = true};

// Tickets.

// By ticket and owner. A matched one lasts to the end of its 5 minutes, and at least 30 s. One that has expired is
// kept for the lifetime, or until an instance has erased it with its event.
inline constexpr Table<service::TicketRecord> kTickets{.kind = "ticket", .lifetime = 24h, .raw_path = "ticket.context"};
// By player: the id of their latest ticket's record.
inline constexpr Table<std::string> kPlayerTickets{.kind = "player_ticket", .lifetime = 300s};
// By backfill: its roster.
inline constexpr Table<std::vector<Json>> kBackfillRosters{.kind = "roster", .lifetime = 600s, .raw_path = "context"};
// By server: why its agent last refused a backfill.
inline constexpr Table<service::BackfillRefusal> kBackfillRefusals{.kind = "backfill_refusal", .lifetime = 300s};

// Deployments and nodes.

// By name.
inline constexpr Table<planner::Deployment> kDeployments{.kind = "deployment"};
// By deployment: what its revisions' matches have cost.
inline constexpr Table<planner::ReleaseUsage> kReleaseUsage{.kind = "usage", .lifetime = 90 * 24h};
// By server. It lasts until it ends, and then for the lifetime if it has failed or played matches.
inline constexpr Table<planner::Launch> kLaunches{.kind = "launch", .lifetime = 600s};
// By node: its last word. It is erased once the node has been away for 10 minutes with no server.
inline constexpr Table<planner::NodeRecord> kNodes{.kind = "node"};
// By node: the address of a machine that has just been turned away for having its id. It outlasts that one's redial.
inline constexpr Table<std::string> kTwins{.kind = "twin", .lifetime = 60s, .is_lease = true};
// With no id: what nodes and pods know this store by. The first of them makes it.
inline constexpr Table<std::string> kStoreIds{.kind = "store_id"};
// With no id: a node that has come from a store with another id.
inline constexpr Table<std::string> kStoreChanges{.kind = "store_change", .lifetime = 24h};
// By name: when that deployment was undeployed, so that its servers do not serve again if their machine returns.
inline constexpr Table<Time> kRemovals{.kind = "undeployed", .lifetime = 30 * 24h};
// By node: it is being drained.
inline constexpr Table<planner::Drain> kDrains{.kind = "drain"};
// By name: a rented machine. It lasts until that has gone, and then for the lifetime, in case it has not.
inline constexpr Table<planner::Machine> kMachines{.kind = "machine", .lifetime = 24h};
// By name: how that group of them has fared.
inline constexpr Table<planner::MachineGroupRecord> kMachineGroups{.kind = "machine_group"};
// With no id. Every plan rewrites it, so of two instances that both believe that they lead, one acts.
inline constexpr Table<bool> kPlanFences{.kind = "scaler"};
// By launch, for a node's own game: how it stands, and its match's latest backup.
inline constexpr Table<nodes::GameRun> kGameRuns{.kind = "run", .lifetime = 7 * 24h};
inline constexpr Table<Json> kGameRunBackups{.kind = "run_backup", .lifetime = 24h, .raw_path = ""};

// Files.

// With no id.
inline constexpr Table<files::Space> kFileSpaces{.kind = "files"};
// By its id. A sweep erases it once no revision has it, and it has not been used for a while.
inline constexpr Table<files::PushedBuild> kPushedBuilds{.kind = "build"};

// Servers with no agent, and probes.

// By server.
inline constexpr Table<players::Heartbeat> kHeartbeats{.kind = "beat", .lifetime = 90s, .raw_path = "meta"};
// By server, with no agent or with one: what its last probe found.
inline constexpr Table<players::ProbeRecord> kHeartbeatProbes{.kind = "beat_probe", .lifetime = 15min};
inline constexpr Table<players::ProbeRecord> kAgentProbes{.kind = "agent_probe", .lifetime = 15min};

// Webhooks.

// By name.
inline constexpr Table<history::Progress> kWebhookProgress{.kind = "webhook_progress"};
// By name: the position that release 0.1.0 stored instead. It is only read.
inline constexpr Table<store::Seq> kWebhookPositions{.kind = "webhook"};

}  // namespace fleet::schema
