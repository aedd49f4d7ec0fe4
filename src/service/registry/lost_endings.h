#pragma once

#include <deque>

#include "service/context.h"

namespace fleet::service {

// When the store comes back with older data, instances put back its records but not its history. That may then show a
// match as running whose end it once had, and which no agent will report again. This gives each such match the outcome
// `lost`.
class LostEndings {
 public:
  explicit LostEndings(Context& context);

 private:
  void begin();
  void scan(store::Seq before);
  void take(const store::ScanResult& scan_result);
  void go_on(const store::ScanResult& scan_result);

  Context& context_;
  std::string checked_era_;
  std::deque<std::string> apps_;    // Those that are left, of the check that is under way.
  std::shared_ptr<bool> checking_;  // The store's answers to an earlier check are ignored.
  Timer pause_;
};

}  // namespace fleet::service
