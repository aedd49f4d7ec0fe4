#pragma once

#include <gtest/gtest.h>

#include "simulation/backend.h"
#include "support/model_agent.h"

namespace fleet::test {

// Two instances with one store, and agents that dial the instance that the test names.
struct SmallFleet : ::testing::Test {
  struct GameServer {
    explicit GameServer(World& world) : process(world) {}

    Process process;
    Instance* dials = nullptr;
    Millis hears_after = 0ms;  // On its next socket.
    std::shared_ptr<Wire> wire;
    std::unique_ptr<ModelAgent> agent;
  };

  SmallFleet() {
    near.store.open();
    far.store.open();
    world.run_for(1s);
  }

  // It takes the place of an earlier run with that id, which is killed.
  GameServer& start(const std::string& id, Instance& instance, const std::string& address = "192.0.2.1") {
    servers[id] = std::make_unique<GameServer>(world);
    GameServer& server = *servers[id];
    server.dials = &instance;
    const auto dial = [this, &server, address](const std::function<void(Dialled)>& done) {
      server.process.post([this, &server, address, done] {
        server.wire = std::make_shared<Wire>(world, [] { return 0ms; });
        server.wire->stall(0, server.hears_after);
        server.dials->service.gateway.accept(kApp, server.wire->end(1), {address});
        done({server.wire->end(0)});
      });
    };
    server.agent =
        std::make_unique<ModelAgent>(server.process, id, agent_config, ++runs, ModelAgent::Hooks{.dial = dial});
    world.run_for(1s);
    return server;
  }

  World world;
  StoreServer store;
  Instance near{world, store, 1, [] { return 1ms; }};
  Instance far{world, store, 3, [] { return 1ms; }};
  std::map<std::string, std::unique_ptr<GameServer>> servers;
  config::Config agent_config;
  uint64_t runs = 0;
};

}  // namespace fleet::test
