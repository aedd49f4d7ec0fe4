#pragma once

#include "service/instances/instances.h"
#include "wire/requests.h"

namespace fleet::service {

struct Retirement {
  std::string version;   // A server retires for a release, so another version is another server.
  std::string exit_run;  // If it is to exit: the run of its agent that is meant.
  std::optional<Time> away_since;

  static void fields(auto& self, auto& field) {
    field("version", self.version).or_null("exit_run", self.exit_run)("away_since", self.away_since);
  }
};

// The servers that operators have retired, present or away.
class Retirements {
 public:
  Retirements(Context& context, Instances& instances);

  static Key key(const std::string& app, const ServerId& id) { return schema::kRetirements.key(app, id.str()); }
  std::optional<Retirement> find(const std::string& app, const ServerId& id) const {
    return schema::kRetirements.get(context_.store, key(app, id));
  }
  const std::set<ServerId>& ids(const std::string& app) { return ids_[app]; }
  wire::Retire request_for(const std::string& app, const Server& server) const;

  static Transaction save(const std::string& app, const ServerId& id, const Retirement& retirement);
  // What goes with a server's arrival or its goodbye: the end of a retirement that has done its job.
  void add_arrival(const std::string& app, const Server& server, Transaction& writes) const;
  void add_departure(const std::string& app, const ServerId& id, Transaction& writes) const;

 private:
  void sweep();

  Context& context_;
  Instances& instances_;
  std::map<std::string, std::set<ServerId>> ids_;
  Timer sweep_{context_.scheduler};
};

}  // namespace fleet::service
