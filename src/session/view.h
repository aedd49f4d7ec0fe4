#pragma once

#include "session/ledger.h"
#include "session/metadata.h"
#include "wire/reports.h"

namespace fleet::session {

// What the GameServer view shows that can change. Comparing two is cheap, whatever the size of the contexts.
struct ViewKey {
  std::string_view state;
  std::string address;
  AllocationId session;
  AllocationId backfill;
  wire::ByName<Counter> counters;
  uint64_t metadata_revision = 0;
  bool operator==(const ViewKey&) const = default;
};

struct ViewSource {
  const ViewKey& key;
  const wire::Identity& identity;
  const std::string& instance_id;
  Time created_at;
  uint64_t version;
  const Ledger& ledger;
  const Metadata& metadata;
};

// The GameServer object, with every key that the stock Unity SDK needs in order to parse it.
Json make_view(const ViewSource& source);

}  // namespace fleet::session
