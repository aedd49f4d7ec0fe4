#pragma once

#include "base/text.h"
#include "discovery/dialler.h"
#include "node/core/state.h"

namespace fleet::node {

// Work on the machine during which no launch may start.
struct Maintenance {
  std::string_view operation;    // The protocol's name for it.
  std::string_view description;  // For people.

  Error refusal() const { return {cat(operation, " is running"), "maintenance_running"}; }
};

// The part of the node's socket that deployments do not need: runs of the node's own game, its install, its images and
// its demos. This is all that the core knows of them. node/ankor implements it.
class LinkExtension {
 public:
  using Respond = discovery::Dialler::Respond;

  virtual ~LinkExtension() = default;

  virtual void start(const Task& ready_for_hello) = 0;
  virtual void stop() = 0;  // The link has said goodbye.

  virtual Json hello_fields(const wire::NodeHello& identity) const = 0;
  virtual Json status_fields() const = 0;  // For `hello` and `node_status` alike.
  virtual std::optional<Maintenance> maintenance() const = 0;
  virtual int64_t unsent() const = 0;  // Demos and events that wait for their target.

  virtual void answer(const Json& frame, const Respond& respond) = 0;  // A known request that is not the link's own.
  virtual void notice(const Json& frame) = 0;                          // Every frame that wants no reply.

  // A `start_server` that has a `launch` passes through these three in order, and may be refused by the first two.
  virtual Result<RunRecord> prepare_run(const wire::GameLaunch& launch) = 0;
  virtual Result<> admit_run() const = 0;
  virtual void run_launched(const SlotOccupant& occupant) = 0;
  virtual bool has_run(const wire::LaunchId& id) const = 0;

  virtual void exited(const wire::LaunchExit& exit) = 0;  // Every launch, a deployment's too.
  virtual void config_changed() = 0;
};

// Reads a request's frame. One that does not fit its shape is refused as invalid_request, unless `read` gives a code.
template <typename Read>
auto read_request(const Json& frame, Read read) {
  auto value = read_json(frame, read);
  if (!value && value.error().code.empty()) value = Error{value.error().message, "invalid_request"};
  return value;
}

}  // namespace fleet::node
