#pragma once

#include <deque>

#include "service/context.h"

namespace fleet::service {

// When the store comes back with older data, instances put back its records but not its history. That may then show a
// match as running whose end it once had, and which no agent will report again. This gives each such match the outcome
// `lost`. It looks in each era of the store that is new to this instance, its first included.
class LostEndings {
 public:
  explicit LostEndings(Context& context);

 private:
  void begin();
  void scan(store::Seq before);
  std::vector<store::Entry> endings_for(const store::ScanResult& running);
  void take(const store::ScanResult& running);
  void go_on(const store::ScanResult& scan_result);

  Context& context_;
  std::string checked_era_;
  std::deque<std::string> apps_;    // Those that are left, of the check that is under way.
  std::shared_ptr<bool> checking_;  // The store's answers to an earlier check are ignored.
  Timer pause_{context_.scheduler};
};

}  // namespace fleet::service
