#pragma once

#include "service/instances/instances.h"

namespace fleet::history {

// Reads each app's new events while this instance leads it. The store takes an event once, however often it is
// reported, so nothing is counted twice from here, but for a lost match whose agent returns. Those of a moment in which
// no instance leads are missed.
class EventFollower {
 public:
  static constexpr Millis kPeriod = 250ms;
  static constexpr size_t kEventsInATurn = 128;

  using Take = std::function<void(const std::string& app, const Json& event)>;

  EventFollower(service::Context& context, service::Instances& instances, Take take);

 private:
  struct App {
    std::optional<store::Seq> cursor;
    bool has_news = false;
    bool is_reading = false;
  };

  void read_soon();
  void read(const std::string& app);

  service::Context& context_;
  service::Instances& instances_;
  const Take take_;
  std::map<std::string, App> apps_;
  Timer timer_{context_.scheduler};
};

}  // namespace fleet::history
