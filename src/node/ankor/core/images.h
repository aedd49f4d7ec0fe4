#pragma once

#include "base/scheduler.h"
#include "node/ankor/core/job_runner.h"
#include "wire/requests.h"

namespace fleet::node::ankor {

// What Ankor calls images: a name for later launches to use, and the node's own programs.
class Images {
 public:
  static constexpr int kFormat = 1;
  static constexpr std::string_view kNoImage = "fleet-node";  // The protocol wants a name even where there is none.
  static constexpr size_t kRememberedPulls = 16;

  struct Start {
    Json saved;
    std::string game_image{kNoImage};  // By the node's config file.
    std::string programs;              // The job that pulled the running programs, if one did.
    bool is_on_trial = false;
    std::string trial_problem;  // If a trial has just failed.
  };

  struct Host {
    std::function<Result<>()> may_switch;
    Task changed;
    std::function<void(const LogEntry&)> note;
  };

  Images(Scheduler& scheduler, JobRunner& job_runner, const Start& start, Host host, uint64_t seed);

  void start();
  wire::Reply switch_game(const std::string& image, bool pulls);
  wire::Reply switch_programs(const std::string& image, bool pulls);

  bool is_switching_game() const { return !game_switch_.step.empty(); }
  bool is_switching_programs() const { return !programs_switch_.step.empty(); }
  const std::string& game() const { return game_; }
  const std::string& programs() const { return programs_.image; }
  Json describe_game() const;  // Its part of `cs2`.
  Json describe_programs() const { return programs_switch_.describe(); }

 private:
  struct Switch {
    std::string image;
    std::string step;
    std::string outcome;
    std::string detail;

    Json describe() const;
  };

  struct Programs {
    std::string job;
    std::string image{kNoImage};
  };

  Result<> check(JobKind kind, const std::string& image) const;
  void begin(Switch& which, Switch now);
  void end(Switch& which, std::string_view outcome, const std::string& problem = "");
  void game_pulled(const JobRunner::Outcome& outcome);
  void use_game();
  void programs_pulled(const JobRunner::Outcome& outcome);
  Result<> save() const;

  JobRunner& job_runner_;
  Host host_;
  Random random_;
  const std::string configured_;
  std::string game_;
  Json::Array pulled_;  // {image, id}, oldest first.
  Switch game_switch_;
  Programs programs_;
  Programs candidate_;
  Switch programs_switch_;
  Timer soon_;
};

}  // namespace fleet::node::ankor
