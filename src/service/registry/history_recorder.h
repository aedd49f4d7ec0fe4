#pragma once

#include "service/index/server_index.h"
#include "service/store/history.h"
#include "wire/matches.h"

namespace fleet::service {

// An event, as readers and webhooks get it but for its cursor.
store::Entry event_of(const std::string& app, std::string_view type, Time now, Json data);

// How matches are found in the history.
namespace match_tags {
inline const std::string kAll = "matches";
inline const std::string kMatchmade = "matchmade";  // Not of matches, but of the matchmaker's summaries.
inline std::string id(const std::string& id) { return "match:" + id; }
inline std::string server(const std::string& id) { return "server:" + id; }
inline std::string deployment(const std::string& name) { return "deployment:" + name; }
inline std::string player(const std::string& id) { return "player:" + id; }
inline std::string played(const std::string& id) { return "played:" + id; }
inline std::string trouble(std::string_view name) { return std::string("trouble:").append(name); }
inline constexpr std::string_view kAnyTrouble = "any";
inline std::string outcome(std::string_view name) { return std::string("outcome:").append(name); }
// A game that allocates itself names its match by the clock, so two servers may use one id.
inline bool may_be_shared(std::string_view id) { return id.starts_with("self-"); }
}  // namespace match_tags

// Turns what happens to one server into entries of the history. But for joined(), each may be written twice and is kept
// once.
class HistoryRecorder {
 public:
  HistoryRecorder(const std::string& app, Time now, std::vector<store::Entry>& entries)
      : app_(app), now_(now), entries_(entries) {}

  void joined(const Server& server);
  void left(const Server& server, int64_t connection, std::string_view why);  // Its open matches are lost.
  void exited(const Server& server, const wire::Exit& exit);

  // These keep `server.awaited` true. Call the first before the server takes its new status.
  void status_changes(Server& server, const wire::Status& after);
  void reported(Server& server, const wire::MatchReport& report);
  void await_only(Server& server, const std::vector<AllocationId>& unreported);  // The others are lost.

  // If the event is the start of a match that no server of the fleet shows or awaits, nobody else would end that match.
  void lose_if_stray(std::string_view event, const ServerIndex& fleet);

 private:
  void file(const Server& server, const wire::MatchReport& report);
  void file_joiners(const Server& server, const wire::MatchReport& report);
  void lose(const Server& server, const wire::SessionStatus& session);

  const std::string& app_;
  Time now_;
  std::vector<store::Entry>& entries_;
};

}  // namespace fleet::service
