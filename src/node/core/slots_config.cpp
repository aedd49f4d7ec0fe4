// What a controller may change of the slots, while servers run in them.

#include <algorithm>

#include "base/text.h"
#include "node/core/slots.h"

namespace fleet::node {

Result<> Slots::reserve(const std::string& slot) {
  if (config_.find(slot) == nullptr) return Error{cat("there is no slot ", slot), "unknown_slot"};
  if (state_.occupants.contains(slot)) return Error{cat("slot ", slot, " holds a server"), "slot_held"};
  reservations_.try_emplace(slot, scheduler_).first->second.after(kReservation, [this, slot] {
    reservations_.erase(slot);
    events_.changed(slot);
  });
  events_.changed(slot);
  return {};
}

std::vector<std::string> Slots::slots_that_block(const Config& config) const {
  std::vector<std::string> held;
  for (const auto& [id, occupant] : state_.occupants) {
    const SlotConfig* before = config_.find(id);
    const SlotConfig* after = config.find(id);
    const bool is_moved =
        before != nullptr && (after == nullptr || after->port != before->port || after->tv_port != before->tv_port);
    const std::string token = occupant.run ? occupant.run->token : "";
    const auto takes_token = [&](const SlotConfig& other) {
      return !token.empty() && other.token == token && &other != after;
    };
    if (is_moved || std::ranges::any_of(config.slots, takes_token)) held.push_back(id);
  }
  return held;
}

Result<> Slots::configure(Config config, const Task& applied) {
  if (const auto held = slots_that_block(config); !held.empty()) {
    return Error{"held slots would change: " + join(held, ", "), "slot_held"};
  }
  if (config.controller != config_.controller && !state_.occupants.empty()) {
    return Error{"the controller changes only while every slot is idle", "slots_held"};
  }
  if (const Result<> saved = config == config_ ? Result<>() : machine_.save(config); !saved) {
    return Error{saved.error().message, "failed"};
  }
  const Config before = std::exchange(config_, std::move(config));
  const auto is_as_before = [&](const std::string& id) {
    return before.find(id) != nullptr && config_.find(id) != nullptr &&
           before.find(id)->token == config_.find(id)->token;
  };
  std::erase_if(reservations_, [&](const auto& entry) { return !is_as_before(entry.first); });
  std::erase_if(proven_tokens_, [&](const auto& entry) { return !is_as_before(entry.first); });
  check_invariants();
  applied();
  for (const SlotConfig& slot : config_.slots) {
    if (!is_as_before(slot.id)) events_.changed(slot.id);
  }
  return {};
}

std::string Slots::redacted(std::string text) const {
  const auto hide = [&](const std::string& token) {
    for (size_t at = 0; !token.empty() && (at = text.find(token, at)) != std::string::npos;) {
      text.replace(at, token.size(), "[token]");
    }
  };
  for (const SlotConfig& slot : config_.slots) hide(slot.token);
  for (const auto& [slot, occupant] : state_.occupants) {
    if (occupant.run) hide(occupant.run->token);
  }
  return text;
}

}  // namespace fleet::node
