#pragma once

#include <functional>
#include <string>

#include "base/level.h"
#include "base/text.h"
#include "base/token_bucket.h"

// The program's own log, on stderr. Any thread may write, and none ever waits for the reader.
namespace fleet::log {

enum class Format : uint8_t { text, json };

void start(const std::string& program, Level least, Format format);
std::string program_name();  // As given to start(), whatever the program's file is called.

// Also hands each line to `tap`, from the thread that wrote it. Set it before other threads start; null removes it.
void set_tap(std::function<void(Level, const std::string&)> tap);

// The message stays on one line and cannot drive a terminal, whatever it quotes.
void write(Level level, std::string_view message);

void debug(const auto&... parts) { write(Level::debug, cat(parts...)); }
void info(const auto&... parts) { write(Level::info, cat(parts...)); }
void warn(const auto&... parts) { write(Level::warn, cat(parts...)); }
void error(const auto&... parts) { write(Level::error, cat(parts...)); }

// For a warning that a flood would repeat without end: once a minute. Not for several threads.
class OncePerMinute {
 public:
  void warn(Time now, const auto&... parts) {
    if (budget_.take(now) == 0ms) log::warn(parts...);
  }

 private:
  TokenBucket budget_{1.0 / 60, 1};
};

}  // namespace fleet::log
