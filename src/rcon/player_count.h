#pragma once

#include "config/config.h"
#include "config/pattern.h"

namespace fleet::rcon {

// Reads the number of players out of a console's answers.
class PlayerCount {
 public:
  explicit PlayerCount(const config::Rcon& settings);

  std::optional<int64_t> read(std::string_view answer) const;  // Nothing if it is not recognised.

 private:
  bool is_row(std::string_view line) const;

  config::CountMode mode_;
  config::Pattern pattern_;
  config::Pattern answer_pattern_;
  config::Pattern other_lines_;
};

}  // namespace fleet::rcon
