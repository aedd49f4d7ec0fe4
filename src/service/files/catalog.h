#pragma once

#include "service/context.h"
#include "service/files/policy.h"

namespace fleet::files {

struct NamedBuild {
  std::string id;
  PushedBuild build;
};

// The store's records of files, and each app's policy.
class Catalog {
 public:
  using Done = std::function<void(const Result<Space>&)>;
  using Change = std::function<Result<>(Space&, store::Transaction&)>;

  explicit Catalog(store::Store& store) : store_(store) {
    schema::kPushedBuilds.watch(store, [this](const store::Key& key) {
      builds_[key.app].erase(key.id);
      if (auto build = schema::kPushedBuilds.get(store_, key)) builds_[key.app][key.id] = std::move(*build);
    });
  }

  void configure(std::map<std::string, Policy> by_app) { policies_ = std::move(by_app); }
  const std::map<std::string, Policy>& policies() const { return policies_; }
  Policy policy(const std::string& app) const { return policies_.contains(app) ? policies_.at(app) : Policy(); }

  const PushedBuilds& builds(const std::string& app) { return builds_[app]; }
  std::vector<NamedBuild> last_used_first(const std::string& app) {
    std::vector<NamedBuild> all;
    for (const auto& [id, build] : builds(app)) all.push_back({id, build});
    std::ranges::sort(all, std::greater(), [](const NamedBuild& one) { return one.build.used_at; });
    return all;
  }
  Space space(const std::string& app) const {
    return schema::kFileSpaces.get(store_, schema::kFileSpaces.key(app)).value_or(Space());
  }

  // By compare-and-set, with whatever else `change` writes.
  void update(const std::string& app, const Change& change, const Done& done) {
    const store::Key key = schema::kFileSpaces.key(app);
    const auto write = [this, app, key, change](store::Transaction& writes) -> Result<Space> {
      Space changed = space(app);
      if (const Result<> allowed = change(changed, writes); !allowed) return allowed.error();
      schema::kFileSpaces.put(writes, key, changed);
      return changed;
    };
    store::update(store_, key, write, done);
  }

 private:
  store::Store& store_;
  std::map<std::string, Policy> policies_;
  std::map<std::string, PushedBuilds> builds_;
};

}  // namespace fleet::files
