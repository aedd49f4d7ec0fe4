#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace fleet::cli {

inline constexpr int kUsageError = 2;

// A program's flags. This keeps CLI11, which is slow to compile, in one file.
class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& description, const std::string& examples);

  // Each of these three falls back to a variable, unless told not to: --server-id to FLEET_SERVER_ID.
  void option(const std::string& flag, const std::string& placeholder, std::string& out, const std::string& help);
  void repeated(const std::string& flag, const std::string& placeholder, std::vector<std::string>& out,
                const std::string& help);
  void flag(const std::string& flag, bool& out, const std::string& help);
  void ignore_environment() { reads_environment_ = false; }  // For those declared from here on.

  void argument(const std::string& name, std::string& out, const std::string& help);
  void arguments(const std::string& name, std::vector<std::string>& out, const std::string& help);
  void after_dashes(std::vector<std::string>& out);  // A wrapped command, whose flags must not be taken for ours.
  CommandLine command(const std::string& name, const std::string& description);
  bool was_chosen() const;
  bool has(const std::string& flag) const;  // Whether it was typed, even with an empty value.

  // Nothing if the program should run. Otherwise help or an error has been printed, and this is the exit status.
  std::optional<int> parse(int argc, char** argv) const;
  // An error's message, naming the variable instead of the flag if that is where the value came from.
  std::string blame(const std::string& message) const;

 private:
  struct Root;

  CommandLine(std::shared_ptr<Root> root, CLI::App* app)
      : root_(std::move(root)), app_(app), reads_environment_(false) {}
  std::string variable_for(const std::string& flag) const;

  std::shared_ptr<Root> root_;
  CLI::App* app_;
  bool reads_environment_ = true;
};

Result<int64_t> read_number(std::string_view flag, std::string_view text, int64_t min, int64_t max);

// For an error as a program starts: kUsageError if only its flags or config can mend it, and 1 if it may pass, which is
// when a supervisor should start it again.
int status_for(const Error& error);

// Prints "program: message" on stderr, and answers `status`.
int fail(std::string_view program, std::string_view message, int status);

// --log-level and --log-format.
struct LogFlags {
  std::string level = "info";
  std::string format = "text";

  void declare(CommandLine& line);
  Result<> start_log(const std::string& program) const;
};

}  // namespace fleet::cli
