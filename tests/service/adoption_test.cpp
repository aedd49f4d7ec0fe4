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

  Stray stray(Time revision_made_at) const {
    const wire::LaunchId id(Random(1).uuid());
    return {.role = {server_id_for("game", id), "game", 1, revision_made_at, "hash"},
            .id = id,
            .place = fleet.find_node(wire::NodeId("a"))};
  }
};

TEST(Adoption, AServerOfAKnownRevisionKeepsIt) {
  const Adoption fixture;
  EXPECT_EQ(adoption_of(fixture.stray(fixture.now), fixture.fleet, fixture.now).value().role.revision, 1);
}

TEST(Adoption, AnotherStoresRevisionWithTheSameNumberIsOldIfItWasMadeBeforeOurs) {
  const Adoption fixture;
  const Launch launch = adoption_of(fixture.stray(fixture.now - 1s), fixture.fleet, fixture.now).value();
  EXPECT_EQ(launch.role.revision, Deployment::kLostRevision);
  EXPECT_FALSE(fixture.deployment.predates(launch));
}

TEST(Adoption, ANodeCannotSpeakForAServerThatWasStartedByHand) {
  const Adoption fixture;
  Stray stray = fixture.stray(fixture.now);
  stray.role.server = ServerId("game-by-hand");
  EXPECT_FALSE(adoption_of(stray, fixture.fleet, fixture.now));
}

TEST(Adoption, ALaunchMovesToTheNodeThatShowsItOnlyIfItsOwnIsAway) {
  Adoption fixture;
  fixture.add_node("b", 8);
  fixture.add_servers(1, "b");
  const Stray stray{.id = wire::LaunchId("b-1"), .place = fixture.fleet.find_node(wire::NodeId("a"))};
  EXPECT_FALSE(adoption_of(stray, fixture.fleet, fixture.now));
  fixture.cut_off("b");
  EXPECT_EQ(adoption_of(stray, fixture.fleet, fixture.now).value().node.str(), "a");
}

}  // namespace
}  // namespace fleet::planner
