#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "config/pattern.h"

namespace fleet::rcon {

// Without ANSI sequences, Minecraft's § codes or carriage returns.
std::string without_colours(std::string_view answer);

// Reads the number of players out of a console's answers.
class PlayerCount {
 public:
  static constexpr int kKeptForPolls = 3;

  explicit PlayerCount(const config::Rcon& settings);

  std::optional<int64_t> read(std::string_view answer) const;  // Nothing if it is not recognised.

  // A poll that failed is unknown, never 0: the last count stands for a few, and then there is none.
  std::optional<int64_t> after_poll(std::optional<int64_t> count);

 private:
  config::CountMode mode_;
  config::Pattern pattern_;
  config::Pattern answer_pattern_;
  std::optional<int64_t> last_;
  int misses_ = 0;
};

}  // namespace fleet::rcon
