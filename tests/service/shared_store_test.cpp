// What instances put back into a store that has lost its data.

#include <gtest/gtest.h>

#include "simulation/store_server.h"

namespace fleet::store {

namespace {

TEST(EmptiedStore, AnOlderRecordThatIsPutBackReplacesNoNewerOneInACopy) {
  test::World world;
  test::Process process(world);
  test::StoreServer server;
  test::StoreClient ahead(world, process, server, "ahead", [] { return 1ms; });
  test::StoreClient behind(world, process, server, "behind", [] { return 1ms; });
  const Key key{"kind", "app", "id"};
  const auto write = [&](const char* value) {
    ahead.commit(Transaction().put(key, value), nullptr);
    world.run_for(1s);
  };
  ahead.open();
  behind.open();
  world.run_for(1s);
  write("older");
  behind.sever();
  write("newer");

  // FLUSHALL closes no connection, so `ahead` hears what is put back before it knows of the loss.
  server.lose_data();
  behind.disconnect();
  world.run_for(1s);
  ASSERT_EQ(server.data.records.at(key.str()).value, R"("older")");
  EXPECT_EQ(ahead.get(key).text(), "newer");

  ahead.sync([](bool) {});
  world.run_for(SharedStore::kGrace + 1s);
  EXPECT_TRUE(behind.available());
  EXPECT_EQ(behind.get(key).text(), "newer");
}

}  // namespace

}  // namespace fleet::store
