#include "service/instances/instances.h"

#include <algorithm>

namespace fleet::service {

Instances::Instances(Context& context) : context_(context), renewal_(context.scheduler) {
  schema::kInstances.watch(context.store, [this](const Key& key) {
    const bool has_changed = context_.store.has(key) ? alive_.insert(key.id).second : alive_.erase(key.id) > 0;
    if (has_changed) changed_.emit();
  });
  context.store.on_available([this] { renew(); });
  renewal_.every(kRenewal, [this] { renew(); });
}

Key Instances::own_key() const { return schema::kInstances.key("", context_.store.instance()); }

void Instances::renew() {
  if (renewal_.armed()) schema::kInstances.save(context_.store, own_key(), true);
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
