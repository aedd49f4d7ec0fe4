// The protocol's timers that are too long to wait for.

#include <gtest/gtest.h>

#include "node/ankor/core/demo_retry_policy.h"
#include "support/model_node.h"

namespace {

using namespace fleet;
using node::ankor::JobKind;
using test::ModelNode;

Json status_with(const Json& players) { return {{"type", "server_status"}, {"ready", true}, {"players", players}}; }

TEST(NodeTimers, AGameThatIsNotReadyInAMinuteIsStopped) {
  ModelNode node;
  const wire::LaunchId late = node.launch();
  node.connect_plugin(late);
  node.connect_plugin(node.launch()).send(status_with(Json::array()));
  node.world.run_for(59s);
  EXPECT_TRUE(node.controller().of("server_exited").empty());
  node.world.run_for(1h);
  const std::vector<Json> exits = node.controller().of("server_exited");
  ASSERT_EQ(exits.size(), 1U);
  EXPECT_EQ(exits[0]["allocation_id"].text(), late.str());
  EXPECT_EQ(exits[0]["reason"].text(), "start_timeout");
}

TEST(NodeTimers, AGameThatStopsAnsweringIsNotEmpty) {
  ModelNode node;
  node.connect_plugin(node.launch({{"idle_shutdown_seconds", 60}})).send(status_with(Json::array()));
  node.world.run_for(1h);
  EXPECT_TRUE(node.controller().of("server_exited").empty());
}

TEST(NodeTimers, AReservationLastsAMinute) {
  ModelNode node;
  ASSERT_TRUE(node.ask({{"type", "reserve_slot"}, {"slot_id", "s1"}})["ok"].is_true());
  node.world.run_for(59s);
  EXPECT_TRUE(node.controller().of("slot_status").back()["reserved"].is_true());
  node.world.run_for(1s);
  EXPECT_FALSE(node.controller().of("slot_status").back()["reserved"].is_true());
}

TEST(NodeTimers, ASilentControllerIsLeftWithinAMinuteAndRedialledEverMoreSlowly) {
  ModelNode node;
  node.is_reachable = false;
  node.controller().wire->cut({false, false});
  node.world.run_for(59s);
  EXPECT_EQ(node.dials.size(), 1U);
  node.world.run_for(10min);
  ASSERT_GT(node.dials.size(), 10U);
  for (size_t index = 2; index < node.dials.size(); ++index) {
    const Millis due = std::min<Millis>(1s * (1 << std::min<size_t>(index - 1, 5)), 30s);
    const Millis gap = node.dials[index] - node.dials[index - 1];
    EXPECT_GE(gap, due * 3 / 4) << index;
    EXPECT_LE(gap, due * 5 / 4) << index;
  }
}

TEST(NodeTimers, ARefusedTokenIsTriedAgainOnceAMinute) {
  ModelNode node;
  node.knows_token = false;
  node.controller().socket->close(MessageSocket::normal, "");
  node.world.run_for(10min);
  EXPECT_EQ(node.dials.size(), 11U);
  node.knows_token = true;
  node.world.run_for(1min);
  EXPECT_EQ(node.controllers.size(), 2U);
}

TEST(NodeTimers, TheLatestBuildIsReadEachHalfHourAndOnRequestOnceAMinute) {
  ModelNode node(true);
  const auto was_read = [&] { return node.job_runner.finish(JobKind::read_latest, {.last_lines = {"5"}}); };
  EXPECT_TRUE(was_read());
  for (const auto& [wait, reads] : {std::pair{0s, true}, {59s, false}, {1s, true}}) {
    node.world.run_for(wait);
    node.controller().send({{"type", "check_cs2_build"}});
    EXPECT_EQ(was_read(), reads);
  }
  node.world.run_for(28min);
  EXPECT_FALSE(was_read());
  node.world.run_for(1min);
  EXPECT_TRUE(was_read());
}

TEST(NodeTimers, APluginIsHungUpOnWhenTheDiskIs512EventsBehind) {
  ModelNode node;
  node.journal.is_stuck = true;
  ModelNode::Peer& plugin = node.connect_plugin(node.launch());
  for (int seq = 0; seq <= 512; ++seq) {
    ASSERT_FALSE(plugin.is_closed);
    plugin.send({{"type", "event"}, {"seq", seq}, {"event", Json::object()}});
  }
  EXPECT_TRUE(plugin.is_closed);
  EXPECT_TRUE(plugin.of("ack").empty());
}

TEST(DemoRetryPolicy, FailuresAreRetriedEverMoreSlowlyAndHeldAfterADay) {
  node::ankor::DemoRetryPolicy turns;
  const Time start(1000h);
  Time now = start;
  for (Millis wait = 30s; now < start + 24h; wait = std::min<Millis>(wait * 2, 15min)) {
    turns.answered("a", 503, now);
    ASSERT_EQ(turns.next_at(), now + wait);
    now += wait;
  }
  turns.answered("a", 503, now);
  EXPECT_EQ(turns.next_at(), kNever);
  turns.new_demo();
  EXPECT_LE(turns.next_at(), now);
}

}  // namespace
