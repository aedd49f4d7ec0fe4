#pragma once

#include <memory>

#include "service/store/store.h"

namespace fleet::test {

// One kind of Store, with whatever it needs around it. All that it makes share their data.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::unique_ptr<store::Store> make(const std::string& instance) = 0;
  virtual void pass(Millis time) = 0;
};

// "sqlite", "redis" or "simulated". `name` keeps one test's file from another's.
std::unique_ptr<Backend> make_backend(std::string_view kind, const std::string& name);

}  // namespace fleet::test
