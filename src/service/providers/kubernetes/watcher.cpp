#include "service/providers/kubernetes/watcher.h"

#include "base/text.h"

namespace fleet::kubernetes {

namespace {

constexpr int kPageSize = 100;  // Each is parsed on the loop.
constexpr int kForbidden = 403;
constexpr int kGone = 410;
constexpr Seconds kWatchLength = 120s;  // The server then ends it, which tells a quiet watch from a dead one.
constexpr Millis kLeastGap = 1s;

}  // namespace

Watcher::Watcher(io::Loop& loop, const Settings& settings, std::string collection, Events events)
    : loop_(loop),
      connection_(loop, settings),
      collection_(std::move(collection)),
      events_(std::move(events)),
      next_(loop) {
  list_again();
}

void Watcher::list_again() {
  connection_.drop();
  next_.at(std::max(may_begin_at_, loop_.now()), [this] {
    may_begin_at_ = loop_.now() + kLeastGap;
    unlisted_ = names_;
    list("");
  });
}

void Watcher::list(const std::string& from) {
  connection_.send({"GET", cat(collection_, "&limit=", kPageSize, "&continue=", percent_encode(from))},
                   [this](const ApiConnection::Answer& answer) {
                     answer.problem.empty() ? take_page(answer.body) : try_later(answer);
                   });
}

void Watcher::take_page(const Json& page) {
  for (const Json& object : page["items"].items()) put(object);
  if (const std::string& from = page["metadata"]["continue"].text(); !from.empty()) return list(from);
  for (const std::string& name : std::exchange(unlisted_, {})) {
    names_.erase(name);
    events_.erased(name);
  }
  version_ = page["metadata"]["resourceVersion"].text();
  watch();
}

void Watcher::put(const Json& object) {
  const std::string& name = object["metadata"]["name"].text();
  names_.insert(name);
  unlisted_.erase(name);
  events_.put(name, object);
}

void Watcher::watch() {
  unfinished_line_.clear();
  const Time began = loop_.now();
  connection_.send({.method = "GET",
                    .target = cat(collection_, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=",
                                  kWatchLength.count(), "&resourceVersion=", percent_encode(version_)),
                    .timeout = kWatchLength + 15s,
                    .stream = [this](std::string_view piece) { take_piece(piece); }},
                   [this, began](const ApiConnection::Answer& answer) {
                     if (loop_.now() > began + kLeastGap) backoff_.reset();
                     if (!answer.problem.empty()) return try_later(answer);
                     next_.at(began + kLeastGap, [this] { watch(); });
                   });
}

void Watcher::take_piece(std::string_view piece) {
  set_problem("");
  for (size_t end = 0; (end = piece.find('\n')) != std::string_view::npos; piece.remove_prefix(end + 1)) {
    if (!take_event(std::exchange(unfinished_line_, {}).append(piece.substr(0, end)))) return;
  }
  unfinished_line_ += piece;
  if (unfinished_line_.size() > ApiConnection::kMaxAnswerBytes) {
    try_later({.problem = "the API server sent an endless line"});
  }
}

bool Watcher::take_event(std::string_view line) {
  const auto event = parse_object(line);
  if (!event) {
    try_later({.problem = "the API server sent a line that is not JSON"});
    return false;
  }
  const std::string& type = (*event)["type"].text();
  const Json& object = (*event)["object"];
  if (type == "ERROR") {
    try_later({static_cast<int>(object["code"].integer()), "the watch failed: " + as_words(object["message"])});
    return false;
  }
  version_ = object["metadata"]["resourceVersion"].text();
  if (type == "ADDED" || type == "MODIFIED") put(object);
  if (const std::string& name = object["metadata"]["name"].text(); type == "DELETED" && names_.erase(name) > 0) {
    events_.erased(name);
  }
  return true;
}

// A version that is gone is no fault of anybody's.
void Watcher::try_later(const ApiConnection::Answer& answer) {
  if (answer.status != kGone) {
    may_begin_at_ = loop_.now() + std::max<Millis>(backoff_.next(), answer.retry_after);
    is_forbidden_ = answer.status == kForbidden;
    set_problem(answer.problem);
  }
  list_again();
}

void Watcher::set_problem(const std::string& problem) {
  if (std::exchange(problem_, problem) != problem) events_.problem_changed();
}

}  // namespace fleet::kubernetes
