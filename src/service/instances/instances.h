#pragma once

#include <set>

#include "service/context.h"

namespace fleet::service {

// Which instances of Discovery are alive, by the leases that they keep in the store.
class Instances {
 public:
  static constexpr Millis kLease = schema::kInstances.lifetime;
  static constexpr Millis kRenewal = 1s;

  explicit Instances(Context& context);

  bool is_alive(const std::string& instance) const {
    return instance == context_.store.instance() || alive_.contains(instance);
  }
  const std::set<std::string>& alive() const { return alive_; }
  size_t size() const { return alive_.size(); }
  bool has_others() const { return alive_.size() > alive_.count(context_.store.instance()); }

  // One instance matches an app's tickets and tidies up after it. Two that both believe so for a moment do no harm,
  // since every step is a compare-and-set.
  bool leads(const std::string& app) const;

  void on_change(Task task) { changed_.connect(std::move(task)); }
  void leave(const Task& left);

 private:
  Key own_key() const;
  void renew();

  Context& context_;
  std::set<std::string> alive_;
  Signal<> changed_;
  Timer renewal_;
};

}  // namespace fleet::service
