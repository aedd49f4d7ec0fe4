// The release before the current one, which is kept for matches that name its version.

#include <gtest/gtest.h>

#include "service/allocation/waiting_matches.h"
#include "service/index/canaries.h"
#include "service/planner/adoption.h"
#include "service/planner_fixture.h"

namespace fleet::planner {
namespace {

// Version 2 has replaced version 1, which is kept for an hour. No server runs yet.
struct Upgraded : Fixture {
  explicit Upgraded(std::string its_scale = R"({"ready": 0})", int64_t slots = 64) : scale(std::move(its_scale)) {
    add_node("a", slots);
    release("1");
    release("2");
    deployment.stage = Stage::complete;
    fleet.set_deployment("game", deployment);
  }

  void release(const std::string& version, bool passes = true, const std::string& more = "") {
    now += 1s;
    deploy(cat(R"({"version": ")", version, R"(", "scale": )", scale, R"(, "rollout": {"keepPreviousSeconds": 3600})",
               more, "}"),
           passes);
  }

  // One that was started just now, for a match that named version 1. With players, it is in use.
  ServerId add_old(int64_t players = 0) {
    add_servers(1, "a", players, 1);
    ServerId id(cat("a-", serial));
    Launch launch = fleet.find(id)->launch;
    launch.role.launched_at = now;
    fleet.set_launch(id, launch, now);
    return id;
  }

  int64_t previous() const {
    const Revision* kept = deployment.previous(now);
    return kept != nullptr ? kept->number : 0;
  }

  std::string scale;
};

matchmaker::Waiting waits_on(int64_t revision, int64_t matches = 1) { return {{{"game", revision, ""}, matches}}; }

int64_t starts_of(const Plan& plan, int64_t revision) {
  return std::ranges::count(plan.starts, revision, [](const Launch& one) { return one.role.revision; });
}

TEST(PreviousVersion, IsNotKeptByDefaultNorForOverThirtyDays) {
  Fixture fixture;
  fixture.deploy("{}");
  fixture.deploy(R"({"version": "2"})");
  EXPECT_EQ(fixture.deployment.previous(fixture.now), nullptr);
  const auto takes = [](int64_t seconds) {
    return static_cast<bool>(read_json(Json{{"rollout", Json{{"keepPreviousSeconds", seconds}}}}, read_policy));
  };
  EXPECT_TRUE(takes(2'592'000));
  EXPECT_FALSE(takes(2'592'001));
  EXPECT_FALSE(takes(-1));
}

TEST(PreviousVersion, IsKeptFromTheReleaseAndThroughTheStore) {
  Upgraded fixture;
  const Deployment stored = *parse_deployment(to_json(fixture.deployment).dump());
  ASSERT_NE(stored.previous(fixture.now + 3599s), nullptr);
  EXPECT_EQ(stored.previous(fixture.now + 3599s)->number, 1);
  EXPECT_EQ(stored.previous(fixture.now + 3600s), nullptr);
  EXPECT_EQ(fixture.plan().reconsider_at, fixture.now + 1h);
}

TEST(PreviousVersion, IsNeverTheRevisionThatWasRolledBackFrom) {
  Upgraded fixture;
  const Time until = fixture.now + 1h;
  fixture.release("3");
  EXPECT_EQ(fixture.previous(), 2);
  ASSERT_TRUE(fixture.deployment.roll_back_on_request(fixture.now));
  ASSERT_EQ(fixture.previous(), 1);
  EXPECT_EQ(fixture.deployment.kept_until(*fixture.deployment.find(1)), until);
  ASSERT_TRUE(fixture.deployment.roll_back_on_request(fixture.now));
  EXPECT_EQ(fixture.previous(), 0);
}

TEST(PreviousVersion, ItsServersServeEveryoneAfterARollbackAndUntilTheNextReleaseHasReplacedThem) {
  Upgraded fixture;
  const Launch launch = fixture.fleet.find(fixture.add_old())->launch;
  EXPECT_TRUE(fixture.deployment.needs_version(launch));
  ASSERT_TRUE(fixture.deployment.roll_back_on_request(fixture.now));
  EXPECT_FALSE(fixture.deployment.needs_version(launch));
  fixture.release("3");
  EXPECT_EQ(fixture.previous(), 1);
  EXPECT_FALSE(fixture.deployment.needs_version(launch));
}

TEST(PreviousVersion, OutlastsAReleaseOfTheSameVersionAndAnyNumberOfTrials) {
  Upgraded fixture;
  fixture.release("2", true, R"(, "env": {"A": "b"})");
  EXPECT_EQ(fixture.previous(), 1);
  for (int number = 0; number < 20; ++number) fixture.release(cat("trial-", number), false);
  EXPECT_EQ(fixture.deployment.revisions.size(), Deployment::kKeptRevisions);
  EXPECT_EQ(fixture.deployment.serving().number, 3);
  EXPECT_EQ(starts_of(fixture.plan(waits_on(1)), 1), 1);
}

TEST(PreviousVersion, EndsWithAnUndeploy) {
  Upgraded fixture;
  fixture.deployment.stage = Stage::removing;
  EXPECT_EQ(fixture.previous(), 0);
  fixture.release("3");
  EXPECT_EQ(fixture.previous(), 0);
}

TEST(PreviousVersion, HasNoBufferAndIsNoPartOfTheCurrentOnesButCountsTowardsMax) {
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    const int64_t max = random.between(1, 12);
    const int64_t ready = random.between(0, 4);
    const int64_t busy = random.between(0, std::min<int64_t>(max, 3));
    const int64_t idle = random.between(0, std::min<int64_t>(max - busy, 2));
    const int64_t old_matches = random.between(0, 5);
    const int64_t new_matches = random.between(0, 5);
    Upgraded fixture(cat(R"({"ready": )", ready, R"(, "max": )", max, "}"));
    for (int64_t count = 0; count < busy + idle; ++count) fixture.add_old(count < busy ? 1 : 0);

    const Plan plan = fixture.plan({{{"game", 1, ""}, old_matches}, {{"game", 2, ""}, new_matches}});
    const int64_t old_lack = std::max<int64_t>(old_matches - idle, 0);
    EXPECT_LE(starts_of(plan, 1), old_lack) << "round " << round;
    EXPECT_LE(starts_of(plan, 2), ready + new_matches) << "round " << round;
    EXPECT_EQ(std::ssize(plan.starts), std::min(old_lack + ready + new_matches, max - busy - idle))
        << "round " << round;
    EXPECT_EQ(count_withdrawn(plan), 0) << "round " << round;
  }
}

TEST(PreviousVersion, AnIdleServerIsGivenBackAfterTheWait) {
  Upgraded fixture;
  const ServerId idle = fixture.add_old();
  fixture.add_old(1);
  EXPECT_TRUE(fixture.plan().dismissed.empty());
  fixture.now += 120s;
  EXPECT_EQ(fixture.plan().dismissed, std::set{idle});
}

TEST(PreviousVersion, AnIdleServerGoesAtOnceFromAPoolThatIsPastMax) {
  Upgraded fixture(R"({"ready": 2, "max": 2})");
  fixture.add_servers(2, "a", 0, 2);
  const ServerId old = fixture.add_old();
  EXPECT_EQ(fixture.plan().dismissed, std::set{old});
}

TEST(PreviousVersion, EachVersionsIdleServerGivesWayToTheOthersMatchAtMaxOrOnAFullNode) {
  for (const auto& [max, slots] : {std::pair(2, 64), std::pair(50, 2)}) {
    for (const int64_t waiting : {1, 2}) {
      Upgraded fixture(cat(R"({"ready": 2, "max": )", max, "}"), slots);
      for (int count = 0; count < 2; ++count) {
        if (waiting == 1) fixture.add_servers(1, "a", 0, 2);
        if (waiting == 2) fixture.add_old();
      }
      const Plan plan = fixture.plan(waits_on(waiting));
      EXPECT_EQ(plan.dismissed.size(), 1) << max << " " << waiting;
      EXPECT_TRUE(plan.starts.empty());
      fixture.commit(plan);
      EXPECT_TRUE(fixture.plan(waits_on(waiting)).dismissed.empty()) << "one is on its way out";
    }
  }
}

TEST(PreviousVersion, AnIdleServerGivesWayAtMaxInAClusterToo) {
  Upgraded fixture(R"({"ready": 1, "max": 1})", 0);
  const wire::NodeId cluster("elastic");
  fixture.fleet.set_place({.provider = "nodes",
                           .id = cluster,
                           .is_elastic = true,
                           .capacity = Resources::of_place(8),
                           .cut_off_at = kNever});
  const ServerId id("pod");
  const Launch launch{.role = {id, "game", 2},
                      .id = wire::LaunchId("l"),
                      .node = cluster,
                      .created_at = fixture.now,
                      .has_worked = true};
  const service::Server server{.status = {.lifecycle = {wire::State::ready, wire::Reason::none}}};
  fixture.fleet.set_launch(id, launch, fixture.now);
  fixture.fleet.set_observation(id, launch.id, Observation{Observation::Phase::running}, fixture.now);
  fixture.fleet.set_server(id, &server, fixture.now);
  EXPECT_EQ(fixture.plan(waits_on(1)).dismissed, std::set{id});
}

TEST(PreviousVersion, HoldsUpNeitherATrialNorTheEndOfARollout) {
  Upgraded fixture(R"({"ready": 0})", 1);
  const ServerId old = fixture.add_old(1);
  fixture.deployment.stage = Stage::rolling;
  fixture.fleet.set_deployment("game", fixture.deployment);
  fixture.commit(fixture.plan());
  EXPECT_EQ(fixture.deployment.stage, Stage::complete);
  EXPECT_FALSE(fixture.fleet.find(old)->launch.withdrawn);

  fixture.release("3", false);
  fixture.commit(fixture.plan(waits_on(1)));
  EXPECT_TRUE(fixture.fleet.find(old)->launch.withdrawn) << "it has the only slot";
}

TEST(PreviousVersion, ItsFailuresAreNotTheCurrentRevisions) {
  Upgraded fixture(R"({"ready": 1, "max": 1})");
  fixture.add_servers(1, "a", 0, 2);
  for (int64_t attempt = 1; attempt <= 5; ++attempt) {
    const ServerId id = fixture.add_ended("a", {.attempt = attempt, .failure = "it exits", .game_failed = true});
    Launch failed = fixture.fleet.groups().at("game").ended.at(id);
    failed.role.revision = 1;
    fixture.fleet.set_launch(id, failed, fixture.now);
  }
  const Plan plan = fixture.plan(waits_on(1));
  EXPECT_TRUE(plan.advanced.empty());
  EXPECT_TRUE(plan.dismissed.empty()) << "no room is made for a revision that must wait";
  fixture.now += 10s;
  fixture.commit(fixture.plan());
  EXPECT_EQ(fixture.deployment.target, 2);
  EXPECT_EQ(fixture.deployment.find(1)->track_record.last_failure.value().failure, "it exits");
  EXPECT_EQ(fixture.deployment.find(2)->track_record.failed_games, 0);
}

TEST(PreviousVersion, ItsServersLeaveAfterTheirMatchesOnceTheTimeIsUpOrTheNodeIsDrained) {
  for (const bool is_drained : {false, true}) {
    Upgraded fixture;
    const ServerId old = fixture.add_old(1);
    fixture.now += is_drained ? 0s : 3600s;
    fixture.fleet.set_drain(wire::NodeId("a"), is_drained ? std::optional(Drain()) : std::nullopt, fixture.now);
    const Plan plan = fixture.plan(waits_on(1));
    EXPECT_TRUE(plan.withdraws(*fixture.fleet.find(old)));
    EXPECT_TRUE(plan.starts.empty());
    EXPECT_TRUE(fixture.deployment.needs_version(fixture.fleet.find(old)->launch));
  }
}

TEST(PreviousVersion, AServerThatIsTakenInIsStillOnlyForItsVersion) {
  Upgraded fixture;
  fixture.now += 1min;
  const wire::LaunchId id(Random(1).uuid());
  const wire::Role role{
      server_id_for("game", id), "game", 1, fixture.deployment.find(1)->created_at, fixture.now, "hash"};
  const auto launch = adoption_of({role, id, fixture.fleet.find_node(wire::NodeId("a"))}, fixture.fleet, fixture.now);
  EXPECT_TRUE(fixture.deployment.needs_version(launch.value()));
}

TEST(PreviousVersion, OnlyAMatchThatNamesItWaitsForIt) {
  Upgraded fixture;
  fixture.release("1", false);  // A trial with the same version.
  std::vector<matchmaker::Offer> offers = fixture.plan().offers;
  ASSERT_EQ(offers.size(), 3);
  offers.front().room = 0;
  const auto counted = [&](const service::Requirements& requirements) {
    service::WaitingMatches matches;
    matches.set_offers(offers);
    matches.add("key", requirements);
    return matches.count({});
  };
  EXPECT_EQ(counted({}), waits_on(2));
  EXPECT_EQ(counted({.filters = {.version = "1"}}), waits_on(1));
  EXPECT_EQ(counted(service::Requirements::for_pool_of(offers[1])), waits_on(3));
}

TEST(PreviousVersion, IsNoSideOfACanary) {
  Upgraded fixture;
  fixture.release("3", false);
  service::Canaries canaries;
  canaries.set_offers("app", fixture.plan().offers);
  const service::Server canary{.deployment_info = {.deployment = "game", .canary_percent = 10, .is_canary = true}};
  const auto instead = canaries.instead_of("app", canary);
  ASSERT_NE(instead, nullptr);
  EXPECT_EQ(instead->pool.revision, 2);
}

}  // namespace
}  // namespace fleet::planner
