#pragma once

#include <algorithm>
#include <set>

#include "service/context.h"

namespace fleet::service {

// Which instances of Discovery are alive, by the leases that they keep in the store.
class Instances {
 public:
  static constexpr Millis kLease = schema::kInstances.lifetime;
  static constexpr Millis kRenewal = 1s;

  explicit Instances(Context& context) : context_(context) {
    schema::kInstances.watch(context.store, [this](const Key& key) {
      const bool has_changed = context_.store.has(key) ? alive_.insert(key.id).second : alive_.erase(key.id) > 0;
      if (has_changed) changed_.emit();
    });
    context.store.on_available([this] { renew(); });
    renewal_.every(kRenewal, [this] { renew(); });
  }

  bool is_alive(const std::string& instance) const {
    return instance == context_.store.instance() || alive_.contains(instance);
  }
  const std::set<std::string>& alive() const { return alive_; }
  size_t size() const { return alive_.size(); }
  bool has_others() const { return alive_.size() > alive_.count(context_.store.instance()); }

  // One instance matches an app's tickets and tidies up after it. Two that both believe so for a moment do no harm,
  // since every step is a compare-and-set.
  bool leads(const std::string& app) const {
    if (alive_.empty() || !context_.store.available()) return false;
    const auto rank = [&](const std::string& instance) { return std::hash<std::string>()(app + instance); };
    return *std::ranges::min_element(alive_, {}, rank) == context_.store.instance();
  }

  void on_change(Task task) { changed_.connect(std::move(task)); }

  void leave(const Task& left) {
    renewal_.cancel();
    context_.store.commit(Transaction().erase(own_key()), [left](Outcome) { left(); });
  }

 private:
  Key own_key() const { return schema::kInstances.key("", context_.store.instance()); }
  void renew() {
    if (renewal_.armed()) schema::kInstances.save(context_.store, own_key(), true);
  }

  Context& context_;
  std::set<std::string> alive_;
  Signal<> changed_;
  Timer renewal_{context_.scheduler};
};

}  // namespace fleet::service
