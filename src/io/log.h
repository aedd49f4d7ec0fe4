#pragma once

#include <functional>
#include <string>

#include "base/level.h"
#include "base/text.h"

// The program's own log, on stderr. Any thread may write, and none ever waits for the reader.
namespace fleet::log {

enum class Format : uint8_t { text, json };

void start(const std::string& program, Level least, Format format);

// Also hands each line to `tap`, from the thread that wrote it. Set it before other threads start; null removes it.
void set_tap(std::function<void(Level, const std::string&)> tap);

// The message stays on one line and cannot drive a terminal, whatever it quotes.
void write(Level level, std::string_view message);

void debug(const auto&... parts) { write(Level::debug, cat(parts...)); }
void info(const auto&... parts) { write(Level::info, cat(parts...)); }
void warn(const auto&... parts) { write(Level::warn, cat(parts...)); }
void error(const auto&... parts) { write(Level::error, cat(parts...)); }

}  // namespace fleet::log
