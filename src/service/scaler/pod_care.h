#pragma once

#include "service/scaler/plan.h"

// What a node does for its servers, and a cluster leaves to us.
namespace fleet::scaler {

// Marks a member's pod while its agent is in use, and tells the agent when its game's container has exited.
void sync_pod_and_agent(const Member& member, Plan& plan);

// False if this plan has withdrawn it.
bool look_after_pod(const Member& member, const Deployment& deployment, Plan& plan, Clock& clock);
void remove_stray_pods(const Fleet& fleet, Plan& plan, Clock& clock);
void explain_pods(const Group& group, const Fleet& fleet, Outlook& outlook);

}  // namespace fleet::scaler
