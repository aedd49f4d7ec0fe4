#pragma once

#include "service/context.h"

// Reading matches back from the history.
namespace fleet::history {

struct MatchQuery {
  static constexpr size_t kMaxLimit = 200;

  std::string server;
  std::string deployment;
  std::string player;
  std::string outcome;
  store::Seq after = 0;
  store::Seq before = store::kLastSeq;
  size_t limit = 50;
};

void find_match(service::Context& context, const std::string& app, const std::string& id,
                const service::Answered& done);

// Newest first. The search for a page is bounded, so one may be short and still have a `next`.
void find_matches(service::Context& context, const std::string& app, const MatchQuery& query,
                  const service::Answered& done);

}  // namespace fleet::history
