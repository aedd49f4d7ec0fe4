#pragma once

#include <list>

#include "net/http_server.h"
#include "service/answer.h"
#include "service/history/events.h"
#include "service/service.h"

namespace fleet::api {

// A line for a reader to resume from, though it has had no event that it wants.
struct StreamPosition {
  std::string cursor;

  static void fields(auto& self, auto& field) {
    field("cursor", self.cursor)(always("type", "position"), std::string_view("position"));
  }
};

struct ApiCall;

// Open streams of events. Each reads the history from its own cursor, and no faster than its reader takes it.
class EventStreams {
 public:
  static constexpr size_t kMaxStreams = 64;
  static constexpr size_t kEventsAtOnce = 200;
  static constexpr Millis kGathering = 20ms;

  explicit EventStreams(service::Context& context);

  void open(const ApiCall& call);
  void end_where(const service::TokenTest& unwanted);

 private:
  struct Stream {
    std::shared_ptr<net::HttpExchange> exchange;
    std::string app;
    std::string credential;
    history::EventFilter filter;
    bool follows = true;
    store::Seq cursor = 0;
    bool is_behind = false;
    bool is_reading = false;
    Time written_at;
  };
  using Shared = std::shared_ptr<Stream>;

  void begin(const ApiCall& call, const Shared& stream, const store::ScanResult& scan_result, const std::string& after);
  void take(const Shared& stream, const store::ScanResult& scan_result);
  void end(const Shared& stream);
  void read_soon();
  void read();

  service::Context& context_;
  std::list<Shared> streams_;
  Timer reading_;
  Timer keeping_alive_;
};

}  // namespace fleet::api
