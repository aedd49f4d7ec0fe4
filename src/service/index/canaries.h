#pragma once

#include "service/index/server_index.h"
#include "service/matchmaker/unmet_demand.h"

namespace fleet::service {

// Gives each canary its share of the matches that name no version. It counts, where chance would be off for hours.
// Either side may have no free server, as where none is kept ready, and then one is started there.
class Canaries {
 public:
  using SharedOffer = std::shared_ptr<const matchmaker::Offer>;
  using Find = std::function<const Server*(const ServerIndex::Test&)>;
  using Owed = std::function<void(const std::string& app, const matchmaker::Offer& canary)>;

  void set_offers(const std::string& app, const std::vector<matchmaker::Offer>& offers);

  // The server that should have a match that `chosen` would have had: itself, or one like it on the other side, which
  // `find` looks for. If that side is full, a match is not turned away for the sake of a share.
  const Server* steer(const std::string& app, const Server* chosen, const Find& find);

  // For a canary's server while the canary has had its share: the old revision's offer beside it, if that has room.
  SharedOffer instead_of(const std::string& app, const Server& server) const;
  // Whether a match that can wait should leave this server alone, and have one of that offer started.
  bool holds_back(const std::string& app, const Server& server, const matchmaker::Filters& filters) const;

  // A canary had no free server when its turn came.
  void on_owed(Owed owed) { went_without_.connect(std::move(owed)); }

 private:
  static constexpr int64_t kMatch = 100;
  static constexpr int64_t kMostCarried = 5 * kMatch;

  struct Sides {
    SharedOffer old;
    SharedOffer canary;
  };
  using Pair = std::pair<std::string, std::string>;

  const Sides* sides_of(const std::string& app, const Server& server) const;

  std::map<Pair, int64_t> owed_;                        // In hundredths of a match, by app and deployment.
  std::map<std::string, std::map<Pair, Sides>> sides_;  // By app, and then by deployment and location.
  Signal<const std::string&, const matchmaker::Offer&> went_without_;
};

}  // namespace fleet::service
