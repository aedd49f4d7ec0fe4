// The list and quick-join read a catalog that the index keeps beside its servers. The two must never disagree.

#include "service/index/listing.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/text.h"

namespace fleet::service {

namespace {

Server any_server(Random& random, const ServerId& id) {
  const int64_t players = random.between(0, 3);
  Server server{.identity = {id, std::string(random.between(0, 253), 'n'), "", {}, cat(random.between(1, 2))},
                .status = {.lifecycle = {random.one_in(4) ? wire::State::draining : wire::State::ready},
                           .counters = {{"players", {players, 3, 3 - players}}}}};
  for (int64_t left = random.between(0, 12); left > 0; --left) {
    server.status.meta[cat("key", random.between(0, 12))] = std::string(random.between(0, 2), '\0');
  }
  return server;
}

void change_one(ServerIndex& index, Random& random) {
  const ServerId id(cat("gs-", random.between(0, 20)));
  switch (random.between(0, 7)) {
    case 0: return index.erase(id);
    case 1: return index.add_pending(id, "claim", {{{"players", 1}}});
    case 2: return index.remove_pending(id, "claim");
    case 3: return index.edit(id, [](Server& server) { server.hung_up_at = server.connected() ? Time() : kNever; });
    case 4:
      if (const Server* server = index.find(id)) {
        const int64_t players = random.between(0, 3);
        index.recount(*server, {{"players", {players, random.between(3, 4), 3 - players}}}, Time());
      }
      return;
    default: return index.put(any_server(random, id));
  }
}

TEST(ServerIndex, IsTheSameHoweverItCameToBe) {
  Random random(1);
  ServerIndex index;
  const auto in_order = [](const ServerIndex& one) {
    return Json::array_of(one.with_room("players"), [](const Server* server) { return Json(server->identity.id); });
  };
  for (int step = 0; step < 2000; ++step) {
    change_one(index, random);
    ServerIndex afresh;
    for (const auto& [id, server] : index.servers()) {
      afresh.put(server);
      for (const auto& [grant, pending] : server.pending) afresh.add_pending(id, grant, pending);
    }
    ASSERT_EQ(in_order(index).dump(), in_order(afresh).dump());
    ASSERT_EQ(index.most_seats(), afresh.most_seats());
  }
}

TEST(Listing, FollowsEveryChangeToTheFleet) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed);
    ServerIndex index;
    for (int step = 0; step < 200; ++step) {
      change_one(index, random);
      const std::string key = cat("key", random.between(0, 12));
      const std::string value(random.between(0, 2), '\0');
      const Selection selection{.version = "1", .seats = 1, .conditions = {{key, MetaFilter::Op::ne, {value}}}};

      std::vector<const Server*> expected;
      for (const auto& [id, server] : index.servers()) {
        const wire::Meta& meta = server.status.meta;
        if (server.in_rotation() && server.identity.version == "1" && server.free("players") > 0 &&
            (!meta.contains(key) || meta.at(key) != value)) {
          expected.push_back(&server);
        }
      }
      const auto fullest = std::ranges::max_element(expected, {}, [](const Server* one) {
        return std::pair(one->counter("players").capacity - one->free("players"), -one->free("players"));
      });
      ASSERT_EQ(pick_for_quick_join({&index}, selection, {}), expected.empty() ? nullptr : *fullest);
      std::ranges::stable_sort(expected, {}, [](const Server* one) { return -one->counter("players").count; });
      ASSERT_EQ(list_servers({&index}, {selection}).servers, expected);
    }
  }
}

}  // namespace

}  // namespace fleet::service
