// Servers that a store does not know.

#include "service/planner/adoption.h"

#include <gtest/gtest.h>

#include "service/planner_fixture.h"

namespace fleet::planner {
namespace {

struct Adoption : Fixture {
  Adoption() {
    add_node("a", 8);
    deploy("{}");
  }

  std::optional<Launch> adopt() const {
    return adoption_of({role, id, fleet.find_node(wire::NodeId("a"))}, fleet, now);
  }

  wire::LaunchId id{Random(1).uuid()};
  wire::Role role{server_id_for("game", id), "game", 1, now, now, "hash"};
};

TEST(Adoption, AServerOfAKnownRevisionKeepsIt) { EXPECT_EQ(Adoption().adopt().value().role.revision, 1); }

TEST(Adoption, AnotherStoresRevisionWithTheSameNumberIsOldIfItsServerWasStartedBeforeOurRelease) {
  Adoption fixture;
  fixture.role.revision_made_at -= 1s;
  const Launch launch = fixture.adopt().value();
  EXPECT_EQ(launch.role.revision, Deployment::kLostRevision);
  EXPECT_FALSE(fixture.deployment.protects(launch));
}

TEST(Adoption, AServerOfARollbackThatTheStoreHasLostIsProtected) {
  Adoption fixture;
  fixture.now += 1min;
  fixture.deploy(R"({"version": "2"})");
  EXPECT_FALSE(fixture.deployment.protects(fixture.adopt().value()));
  fixture.role.launched_at = fixture.now + 1min;
  EXPECT_TRUE(fixture.deployment.protects(fixture.adopt().value()));
}

TEST(Adoption, ANodeVouchesOnlyForTheNameOfALaunch) {
  Adoption fixture;
  fixture.role.server = ServerId("game-by-hand");
  EXPECT_FALSE(fixture.adopt());
}

TEST(Adoption, ALaunchMovesToTheNodeThatShowsItOnlyIfItsOwnIsAway) {
  Adoption fixture;
  fixture.add_node("b", 8);
  fixture.add_servers(1, "b");
  fixture.id = wire::LaunchId("b-1");
  EXPECT_FALSE(fixture.adopt());
  fixture.cut_off("b");
  EXPECT_EQ(fixture.adopt().value().node.str(), "a");
}

}  // namespace
}  // namespace fleet::planner
