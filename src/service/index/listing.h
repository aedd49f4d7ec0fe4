#pragma once

#include "service/index/server_index.h"
#include "service/matchmaker/unmet_demand.h"

namespace fleet::service {

// One test of a server's meta. Equality is of text, without regard to case. Only numbers have an order, and two that
// are the same number do not differ, however they are written.
class MetaFilter {
 public:
  enum class Op : uint8_t { eq, ne, gt, ge, lt, le, contains, in };
  static constexpr std::array<std::string_view, 8> kOps = {"eq", "ne", "gt", "ge", "lt", "le", "contains", "in"};

  MetaFilter(std::string key, Op op, std::vector<std::string> values);  // Only `in` has more than one.

  bool holds(const ListEntry& entry, bool sees_private_labels) const;
  size_t value_count() const { return values_.size(); }

 private:
  std::string key_;
  Op op_;
  std::vector<std::string> values_;  // Case-folded, and sorted.
  std::optional<double> bound_;
};

// What a player asks of a server.
struct Selection {
  static constexpr size_t kMaxConditions = 32;
  static constexpr size_t kMaxValues = 500;  // In all of them together.

  std::string search;  // Case-folded.
  std::string version;
  int64_t seats = 0;
  bool only_full = false;
  std::vector<MetaFilter> conditions;
  matchmaker::Latency latency;
  // These three are a quick-join's.
  bool is_a_backends = false;       // So it may test private labels, and take a seat that no match has offered.
  bool takes_untrusted = false;     // Servers that anyone may have listed.
  bool fleet_hides_labels = false;  // Its config gives every server the agones profile.

  bool admits(const ListEntry& entry) const;
};

struct ListQuery {
  enum class SortKey : uint8_t { players, name, updated_at, latency, meta };

  Selection selection;
  SortKey order = SortKey::players;
  std::string meta_key;
  bool reversed = true;
  size_t limit = 100;
  size_t offset = 0;
};

struct Page {
  std::vector<const Server*> servers;
  size_t total = 0;
};

using Indexes = std::initializer_list<const ServerIndex*>;

Page list_servers(Indexes indexes, const ListQuery& query);

// By latency in steps of 25 ms, and then the fullest that has the seats.
const Server* pick_for_quick_join(Indexes indexes, const Selection& selection, const std::set<ServerId>& refused);

// Where a server should be started for a quick-join that found none: where there is room, and then by latency.
const matchmaker::Offer* pick_offer_for_quick_join(const std::vector<matchmaker::Offer>& offers,
                                                   const Selection& selection);

}  // namespace fleet::service
