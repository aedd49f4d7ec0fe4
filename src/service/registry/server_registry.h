#pragma once

#include "service/instances/instances.h"

namespace fleet::service {

// Keeps the index in step with the store's records of servers whose sockets are not ours, and forgets servers that
// have been cut off for too long.
class ServerRegistry {
 public:
  static constexpr Millis kKeptWhileCutOff = 600s;

  ServerRegistry(Context& context, Instances& instances);

  static Key record_key(const std::string& app, const ServerId& id) { return schema::kServers.key(app, id.str()); }
  static Key owner_key(const std::string& app, const ServerId& id) { return schema::kServerOwners.key(app, id.str()); }

  // `why` is for the history.
  static void add_removal(Context& context, const std::string& app, const ServerId& id, std::string_view why,
                          Transaction& writes);
  void forget(const std::string& app, const ServerId& id, int64_t owner_revision, std::string_view why,
              Transaction with = {});

 private:
  void read_record(const Key& key, bool by_us);
  void find_orphans();
  void sweep();
  void write_hang_ups();

  Context& context_;
  Instances& instances_;
  Timer sweep_{context_.scheduler};
  std::map<Key, int64_t> unwritten_;  // Hang-ups that the last sweep missed in the store, with the owner's revision.
};

}  // namespace fleet::service
