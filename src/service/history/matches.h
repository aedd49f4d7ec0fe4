#pragma once

#include "service/answer.h"
#include "service/context.h"

// Reading matches back from the history.
namespace fleet::history {

struct AssembledMatch {};  // For Passed: the data of a match's events, laid over one another, with its files.

struct MatchPage {
  Passed<std::vector<AssembledMatch>> matches;
  std::string next;

  static void fields(auto& self, auto& field) {
    field("matches", self.matches)("returned", self.matches.json.items().size());
    field.or_null(about("next", "The cursor of the next page"), self.next);
  }
};

struct MatchQuery {
  static constexpr size_t kMaxLimit = 200;

  std::string server;
  std::string deployment;
  std::string player;
  std::string outcome;
  std::string played;
  std::string trouble;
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
