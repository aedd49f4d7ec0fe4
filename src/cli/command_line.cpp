#include "cli/command_line.h"

#include <unistd.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "io/fd.h"
#include "io/log.h"
#include "io/process.h"

namespace fleet::cli {

struct CommandLine::Root : CLI::App {
  using App::App;
  // What each command does with words after "--".
  std::vector<std::pair<CLI::App*, std::vector<std::string>*>> open_ended;

  struct Variable {
    std::string flag;
    std::string name;
    std::string value;
  };
  std::vector<Variable> variables;  // Those that are set.
};

CommandLine::CommandLine(const std::string& program, const std::string& description, const std::string& examples)
    : root_(std::make_shared<Root>(description + "\n", program)), app_(root_.get()) {
  app_->set_version_flag("--version", cat(program, " ", FLEET_VERSION), "Print the version");
  app_->footer(examples);
  app_->get_formatter()->column_width(34);
  app_->failure_message([program](const CLI::App*, const CLI::Error& error) {
    return cat(program, ": ", printable(error.what()), "\nRun with --help for the options and some examples.\n");
  });
}

std::string CommandLine::variable_for(const std::string& flag) const {
  if (!reads_environment_) return "";
  std::string name = "FLEET_";
  for (const char letter : flag.substr(flag.find("--") + 2)) {
    name += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  }
  std::string value = io::environment(name.c_str());
  if (!value.empty()) root_->variables.push_back({flag, name, value});
  return value;
}

std::string CommandLine::blame(const std::string& message) const {
  for (const auto& [flag, name, value] : root_->variables) {
    if (root_->count(flag) > 0) continue;
    if (message.starts_with(flag) && !std::string_view(message).substr(flag.size()).starts_with('-')) {
      return cat(
          name, message.substr(flag.size()),
          value.starts_with("tcp://") ? ". Kubernetes sets it for a service: use enableServiceLinks: false." : "");
    }
    const bool names_file = root_->get_option(flag)->get_option_text().starts_with("FILE");
    if (names_file && message.find(value) != std::string::npos) return cat(message, " (from ", name, ")");
  }
  return message;
}

void CommandLine::option(const std::string& flag, const std::string& placeholder, std::string& out,
                         const std::string& help) {
  if (std::string value = variable_for(flag); !value.empty()) out = std::move(value);
  app_->add_option(flag, out, help)->option_text(placeholder)->take_last();
}

void CommandLine::repeated(const std::string& flag, const std::string& placeholder, std::vector<std::string>& out,
                           const std::string& help) {
  if (const std::string list = variable_for(flag); !list.empty()) {
    for (const std::string_view item : split(list, ',')) out.emplace_back(trim(item));
  }
  app_->add_option(flag, out, help)->option_text(placeholder + " ...")->allow_extra_args(false);
}

void CommandLine::flag(const std::string& flag, bool& out, const std::string& help) {
  const std::string value = lower(variable_for(flag));
  out = value == "1" || value == "true" || value == "yes" || value == "on";
  app_->add_flag_callback(flag, [&out] { out = true; }, help);
}

void CommandLine::argument(const std::string& name, std::string& out, const std::string& help) {
  app_->add_option(name, out, help)->required()->option_text(" ");
}

void CommandLine::arguments(const std::string& name, std::vector<std::string>& out, const std::string& help) {
  // A count, since with allow_extra_args() CLI11 would take "[a,b]" apart.
  constexpr int kMostArguments = 1000;
  after_dashes(out);
  app_->add_option(
          name,
          [&out](const CLI::results_t& given) {
            out = given;
            return true;
          },
          help)
      ->expected(kMostArguments)
      ->take_all()
      ->option_text("...");
}

void CommandLine::after_dashes(std::vector<std::string>& out) { root_->open_ended.emplace_back(app_, &out); }

CommandLine CommandLine::command(const std::string& name, const std::string& description) {
  app_->require_subcommand(1);
  return {root_, app_->add_subcommand(name, description)->fallthrough()->footer("")};
}

bool CommandLine::has(const std::string& flag) const { return app_->count(flag) > 0; }

bool CommandLine::was_chosen() const { return app_->parsed(); }

std::optional<int> CommandLine::parse(int argc, char** argv) const {
  // What follows "--" is kept from CLI11, which would take "[a,b]" apart, and leave a subcommand at the dashes.
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  try {
    root_->parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    return root_->exit(error) == 0 ? 0 : kUsageError;
  }
  for (const auto& [command, out] : root_->open_ended) {
    if (dashes != end && command->parsed()) out->insert(out->end(), dashes + 1, end);
  }
  return std::nullopt;
}

Result<int64_t> read_number(std::string_view flag, std::string_view text, int64_t min, int64_t max) {
  const auto number = parse_integer(text);
  if (number && *number >= min && *number <= max) return *number;
  return Error{cat(flag, ": \"", text, "\" is not a whole number from ", min, " to ", max)};
}

int status_for(const Error& error) {
  constexpr std::array<ErrorCode, 5> kLasting = {"usage", "EACCES", "ENOENT", "ENOTDIR", "EROFS"};
  return std::ranges::count(kLasting, error.code) > 0 ? kUsageError : 1;
}

int fail(std::string_view program, std::string_view message, int status) {
  io::write_all(STDERR_FILENO, cat(program, ": ", printable(message), "\n"));
  return status;
}

void LogFlags::declare(CommandLine& line) {
  line.option("--log-level", "LEVEL", level, "debug, info (the default), warn or error");
  line.option("--log-format", "text|json", format, "The log goes to stderr");
}

Result<> LogFlags::start_log(const std::string& program) const {
  const auto* found = std::ranges::find(kLevelNames, level);
  if (found == kLevelNames.end()) return Error{"--log-level must be debug, info, warn or error"};
  if (format != "text" && format != "json") return Error{"--log-format must be text or json"};
  log::start(program, static_cast<Level>(found - kLevelNames.begin()),
             format == "json" ? log::Format::json : log::Format::text);
  return {};
}

}  // namespace fleet::cli
