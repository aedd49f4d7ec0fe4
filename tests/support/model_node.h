#pragma once

#include "node/core/journal.h"
#include "node/core/workshop.h"

namespace fleet::test {

// The operator's commands, which end when a test says so.
struct ModelWorkshop final : node::Workshop {
  bool can(node::Chore /*chore*/) const override { return has_commands; }
  bool allows(node::Chore /*chore*/, const std::string& /*image*/) const override { return true; }
  void run(const node::Job& job, Done done) override { running[job.chore] = std::move(done); }
  std::optional<node::Job> resume(node::Chore /*chore*/, Done /*done*/) override { return std::nullopt; }
  std::string last_line(const node::Job& /*job*/) const override { return ""; }
  Result<> save(const Json& /*images*/) override { return {}; }
  bool are_our_programs(const std::string& /*job*/) const override { return true; }
  void try_programs(const std::string& /*job*/) override {}

  // False if none was running.
  bool finish(node::Chore chore, const Outcome& outcome) {
    const auto job = running.extract(chore);
    if (job) job.mapped()(outcome);
    return !job.empty();
  }

  bool has_commands = false;
  std::map<node::Chore, Done> running;
};

// A disk that takes each event at once, unless it is stuck.
struct ModelJournal final : node::Journal {
  std::optional<Mark> mark(const wire::LaunchId& id) const override {
    return marks.contains(id) ? std::optional(marks.at(id)) : std::nullopt;
  }

  void append(const wire::LaunchId& id, int64_t seq, std::string /*event*/) override {
    marks[id].taken = seq + 1;
    if (!is_stuck) marks[id].stored = seq + 1;
  }

  void close(const wire::LaunchId& id) override { marks.erase(id); }

  bool is_stuck = false;
  std::map<wire::LaunchId, Mark> marks;
};

}  // namespace fleet::test
