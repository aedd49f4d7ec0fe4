#pragma once

#include <algorithm>

#include "cli/command_line.h"
#include "ctl/client.h"

namespace fleet::ctl {

using cli::CommandLine;

// An error that is the command line's fault.
inline Error usage(std::string message) { return {std::move(message), "usage"}; }

struct Output {
  bool json = false;  // Discovery's answers are printed whole, for scripts.
};

// The flags that go with every command.
struct GlobalFlags {
  Target target;
  std::string token_file;
  Output output;
};

// The commands of fleetctl, or of one of its words such as `node`. A command is a struct of what was typed for it,
// with:
//   void declare(CommandLine& line);                    if it has arguments or flags
//   Result<> run(Client& client, Output output) const;  or run(const GlobalFlags&), if it needs no Discovery
class CommandGroup {
 public:
  explicit CommandGroup(CommandLine line) : line_(std::move(line)) {}

  template <typename Command>
  void add(const std::string& name, const std::string& description, Command initial = {}) {
    const auto command = std::make_shared<Command>(std::move(initial));
    CommandLine line = line_.command(name, description);
    if constexpr (requires { command->declare(line); }) command->declare(line);
    entries_->push_back({line, [command](const GlobalFlags& flags) { return run(*command, flags); }});
  }

  CommandGroup add_group(const std::string& name, const std::string& description) {
    CommandGroup group(line_.command(name, description));
    group.entries_ = entries_;
    return group;
  }

  // Once the command line has been parsed.
  Result<> run_chosen(const GlobalFlags& flags) const {
    return std::ranges::find_if(*entries_, [](const Entry& entry) { return entry.line.was_chosen(); })->run(flags);
  }

 private:
  struct Entry {
    CommandLine line;
    std::function<Result<>(const GlobalFlags&)> run;
  };

  template <typename Command>
  static Result<> run(const Command& command, const GlobalFlags& flags) {
    if constexpr (requires { command.run(flags); }) {
      return command.run(flags);
    } else {
      const Result<Target> target = find_target(flags.target, flags.token_file);
      if (!target) return usage(target.error().message);
      Client client(*target);
      return command.run(client, flags.output);
    }
  }

  CommandLine line_;
  std::shared_ptr<std::vector<Entry>> entries_ = std::make_shared<std::vector<Entry>>();  // Shared with subgroups.
};

// Each of these is in the file that it is named for, with its commands.
void add_dev(CommandGroup& commands);
void add_deployments(CommandGroup& commands);
void add_builds(CommandGroup& commands);
void add_nodes(CommandGroup& commands);
void add_machines(CommandGroup& commands);
void add_launches(CommandGroup& commands);
void add_import(CommandGroup& commands);
void add_servers(CommandGroup& commands);
void add_fleet_config(CommandGroup& commands);
void add_matches(CommandGroup& commands);
void add_history(CommandGroup& commands);
void add_mcp(CommandGroup& commands);
void add_tokens(CommandGroup& commands);

}  // namespace fleet::ctl
