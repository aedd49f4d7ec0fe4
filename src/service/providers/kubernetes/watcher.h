#pragma once

#include <set>

#include "base/backoff.h"
#include "service/providers/kubernetes/api_connection.h"

namespace fleet::kubernetes {

// Follows one collection: lists it, and then watches it from there. After any trouble it lists again, so that while it
// has no problem, what it has told is current.
class Watcher {
 public:
  struct Events {
    std::function<void(const std::string& name, const Json& object)> put;
    std::function<void(const std::string& name)> erased;
    Task problem_changed;
  };

  // `collection` ends with its query, which may be only the "?".
  Watcher(io::Loop& loop, const Settings& settings, std::string collection, Events events);

  const std::string& problem() const { return problem_; }
  bool has_failed() const { return !problem_.empty() && problem_ != kUnlisted; }
  bool is_forbidden() const { return has_failed() && is_forbidden_; }
  void list_again();

 private:
  static constexpr std::string_view kUnlisted = "the cluster has not been listed yet";

  void list(const std::string& from);
  void take_page(const Json& page);
  void watch();
  void take_piece(std::string_view piece);
  bool take_event(std::string_view line);
  void put(const Json& object);
  void try_later(const ApiConnection::Answer& answer);
  void set_problem(const std::string& problem);

  io::Loop& loop_;
  ApiConnection connection_;
  const std::string collection_;
  const Events events_;
  Timer next_;
  Backoff backoff_{500ms, 30s};
  Time may_begin_at_;
  std::string problem_{kUnlisted};
  bool is_forbidden_ = false;
  std::set<std::string> names_;
  std::set<std::string> unlisted_;
  std::string version_;
  std::string unfinished_line_;
};

}  // namespace fleet::kubernetes
