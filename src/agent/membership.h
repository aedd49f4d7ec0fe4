#pragma once

#include "agent/settings.h"
#include "discovery/artifact_feed.h"
#include "discovery/link.h"
#include "discovery/log_feed.h"
#include "discovery/resource_feed.h"
#include "io/loop.h"
#include "process/resource_meter.h"

namespace fleet::agent {

// All that only a fleet member has: the link over a real socket, and the feeds that ride on it.
class Membership {
 public:
  // Fills in the parts of `host` that are its own. `on_tick` shares a wake-up that it has anyway.
  Membership(io::Loop& loop, const Settings& settings, discovery::Link::Host host, const Task& on_tick);
  ~Membership();

  void redial_over(session::IpFamily family);  // And prefers that family from then on.

  discovery::Link link;
  discovery::LogFeed game_log;
  discovery::ArtifactFeed artifacts;

 private:
  discovery::Link::Host complete(io::Loop& loop, const Settings& settings, discovery::Link::Host host);
  void lease(const Json& frame);

  discovery::LogFeed agent_log_;
  discovery::ResourceFeed resources_;
  process::ResourceMeter meter_;
  Timer tick_;
  Settings::Upstream dialled_;
  int preferred_family_ = 0;
};

}  // namespace fleet::agent
