#include "service/providers/nodes/machines.h"

#include "service/planner/machine_upkeep.h"
#include "service/providers/nodes/machine_calls.h"

namespace fleet::nodes {

namespace {

Result<> outcome_of(const Result<std::string>& output) { return output ? Result<>() : output.error(); }

// A command that fails may well repeat its input.
Error without_secret(Error error, const std::string& secret) {
  for (size_t at = 0; (at = error.message.find(secret)) != std::string::npos;) {
    error.message.replace(at, secret.size(), "***");
  }
  return error;
}

}  // namespace

std::vector<LogEntry> Machines::news_of(const std::string& app, const planner::MachinePlan& plan) {
  const planner::FleetState& fleet = cache_[app];
  std::vector<LogEntry> news;
  const auto add = [&](Level level, const auto& name, const auto&... words) {
    news.push_back({level, cat(app, "/", name, words...)});
  };
  for (const auto& [name, after] : plan.amended) {
    const planner::Machine* before = fleet.find_machine(name);
    if (before == nullptr) {
      add(Level::warn, name, " is listed, and the store had no record of it");
    } else if (after.state() != before->state()) {
      const bool is_bad = after.state() == planner::MachineState::removing && !after.why_given_up.empty();
      add(is_bad ? Level::warn : Level::info, name, " is ", name_of(after.state(), planner::kMachineStates),
          is_bad ? ": it " + after.why_given_up : "");
    } else if (after.removes.count > before->removes.count && !after.removes.words.empty()) {
      add(Level::warn, name, ": ", after.removes.words);
    }
  }
  for (const auto& [name, after] : plan.amended_groups) {
    const planner::MachineGroupRecord& before = fleet.machine_group_record(name);
    if (after.lists.count > before.lists.count) add(Level::warn, name, ": ", after.lists.words);
    if (after.adds.count > before.adds.count) add(Level::warn, name, ": ", after.adds.words);
  }
  return news;
}

Task Machines::add_writes(const std::string& app, const planner::MachinePlan& plan, store::Transaction& writes) {
  cache_.add_writes(app, plan, writes);
  std::vector<MachineTokens::Issued> added;
  for (const std::string& group : plan.adds) {
    const auto& issued = added.emplace_back(tokens_.issue(app, *cache_[app].find_machine_group(group)));
    schema::kMachines.put(writes, schema::kMachines.key(app, issued.name.str()), issued.machine, store::kForever);
    if_unchanged(context_.store, schema::kMachineGroups.key(app, group), writes);  // A list may have found more.
  }
  return [this, app, added, news = news_of(app, plan)] {
    std::ranges::for_each(news, context_.note);
    for (const MachineTokens::Issued& issued : added) add(app, issued);
  };
}

void Machines::follow(const std::string& app, const planner::MachinePlan& plan) {
  for (const std::string& group : plan.to_list) {
    if (calls_[app].lists.insert(group).second) list(app, *cache_[app].find_machine_group(group));
  }
  for (const wire::NodeId& name : plan.to_remove) {
    std::set<wire::NodeId>& removes = calls_[app].removes;
    if (removes.size() < kMostRemovesAtOnce && removes.insert(name).second) remove(app, name);
  }
}

void Machines::call(const planner::MachineGroup& group, const char* verb, const Json& input, Answer answer) {
  std::vector<std::string> arguments = group.command;
  arguments.emplace_back(verb);
  run_(std::move(arguments), input.dump() + "\n", std::move(answer));
}

void Machines::add(const std::string& app, const MachineTokens::Issued& issued) {
  // After a pause of ours, another instance may have given it up already.
  const planner::MachineGroup* group = cache_[app].find_machine_group(issued.machine.group);
  if (group == nullptr || issued.machine.created_at + planner::Machine::kTimeToAsk <= context_.now()) return;
  context_.note({Level::info, cat(app, "/", issued.name, " is being added")});
  call(*group, "add", add_input(*group, issued.to_join), [this, app, issued](const Result<std::string>& output) {
    const Result<> outcome = output ? Result<>() : without_secret(output.error(), issued.to_join.secret);
    const auto change = [this, name = issued.name, outcome](const planner::FleetState& fleet) {
      return planner::take_add(fleet, name, outcome, context_.now());
    };
    save(app, issued.machine.group, change, [] {});
  });
}

void Machines::list(const std::string& app, const planner::MachineGroup& group) {
  call(group, "list", {{"group", group.name}},
       [this, app, group, asked_at = context_.now()](const Result<std::string>& output) {
         const auto change = [this, app, group, asked_at,
                              listed = output ? read_list(*output) : output.error()](const planner::FleetState& fleet) {
           const auto is_ours = [&](const wire::NodeId& name) { return tokens_.could_be_ours(app, group, name); };
           return planner::take_list(fleet, group.name, listed, is_ours, asked_at, context_.now());
         };
         save(app, group.name, change, [this, app, name = group.name] { calls_[app].lists.erase(name); });
       });
}

void Machines::remove(const std::string& app, const wire::NodeId& name) {
  const std::string& group = cache_[app].find_machine(name)->group;
  call(*cache_[app].find_machine_group(group), "remove", {{"group", group}, {"name", name}},
       [this, app, group, name](const Result<std::string>& output) {
         const auto change = [this, name, outcome = outcome_of(output)](const planner::FleetState& fleet) {
           return planner::take_remove(fleet, name, outcome, context_.now());
         };
         save(app, group, change, [this, app, name] { calls_[app].removes.erase(name); });
       });
}

// If the store is away, the answer is lost, and a later plan asks again.
void Machines::save(const std::string& app, const std::string& group, const Change& change, const Task& done) {
  const auto write = [this, app, change](store::Transaction& writes) -> Result<std::vector<LogEntry>> {
    const planner::MachinePlan plan = change(cache_[app]);
    cache_.add_writes(app, plan, writes);
    return news_of(app, plan);
  };
  store::update(context_.store, schema::kMachineGroups.key(app, group), write,
                [this, app, done](const Result<std::vector<LogEntry>>& news) {
                  if (news) std::ranges::for_each(*news, context_.note);
                  done();
                  cache_.ask_for_plan(app);
                });
}

}  // namespace fleet::nodes
