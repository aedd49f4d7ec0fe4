#include "service/instances/instances.h"

#include <algorithm>

namespace fleet::service {

namespace {

constexpr std::string_view kLeaseKind = "lease";

}  // namespace

Instances::Instances(Context& context) : context_(context), renewal_(context.scheduler) {
  context.store.watch(kLeaseKind, [this](const Key& key, bool /*by_us*/) {
    const bool changed = context_.store.get(key).is_null() ? alive_.erase(key.id) > 0 : alive_.insert(key.id).second;
    if (!changed) return;
    for (const Task& task : on_change_) task();
  });
  context.store.on_available([this] { renew(); });
  renewal_.every(kRenewal, [this] { renew(); });
}

Key Instances::own_key() const { return {std::string(kLeaseKind), "", context_.store.instance()}; }

void Instances::renew() {
  if (renewal_.armed()) context_.store.commit(Transaction().lease(own_key(), true, kLease), nullptr);
}

bool Instances::leads(const std::string& app) const {
  if (alive_.empty() || !context_.store.available()) return false;
  const auto rank = [&](const std::string& instance) { return std::hash<std::string>()(app + instance); };
  return *std::ranges::min_element(alive_, {}, rank) == context_.store.instance();
}

void Instances::leave(const Task& left) {
  renewal_.cancel();
  context_.store.commit(Transaction().erase(own_key()), [left](Outcome) { left(); });
}

}  // namespace fleet::service
