#include "io/log.h"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>

#include <mutex>

#include "base/field.h"
#include "io/output_stream.h"

namespace fleet::log {
namespace {

constexpr size_t kMaxMessageCharacters = 2000;
constexpr std::array kSpdlogLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                      spdlog::level::err};

class Sink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  Sink(Format format) : format_(format) {
    formatter_ =
        std::make_unique<spdlog::pattern_formatter>("%Y-%m-%dT%H:%M:%S.%eZ", spdlog::pattern_time_type::utc, "");
  }

  void set_tap(std::function<void(Level, const std::string&)> tap) {
    const std::lock_guard lock(mutex_);
    tap_ = std::move(tap);
  }

 private:
  void sink_it_(const spdlog::details::log_msg& entry) override {
    spdlog::memory_buf_t stamp;
    formatter_->format(entry, stamp);
    const std::string_view time(stamp.data(), stamp.size());
    const std::string_view program(entry.logger_name.data(), entry.logger_name.size());
    const std::string message(entry.payload.data(), entry.payload.size());
    const auto level = static_cast<Level>(std::ranges::find(kSpdlogLevels, entry.level) - kSpdlogLevels.begin());
    const std::string_view level_name = name_of(level, kLevelNames);
    const std::string line =
        format_ == Format::json
            ? Json{{"time", time}, {"level", level_name}, {"program", program}, {"message", message}}.dump()
            : cat(time, " ", program, " ", level_name, ": ", message);
    io::OutputStream::err().put(line + "\n");
    if (tap_) tap_(level, message);
  }

  void flush_() override {}

  Format format_;
  std::function<void(Level, const std::string&)> tap_;
};

// Never destroyed: detached threads may log while the process exits.
spdlog::logger* logger = nullptr;
Sink* sink = nullptr;

}  // namespace

void start(const std::string& program, Level least, Format format) {
  const auto shared_sink = std::make_shared<Sink>(format);
  sink = shared_sink.get();
  logger = new spdlog::logger(program, shared_sink);
  logger->set_level(kSpdlogLevels[static_cast<size_t>(least)]);
}

std::string program_name() { return logger != nullptr ? logger->name() : "fleet"; }

void set_tap(std::function<void(Level, const std::string&)> tap) { sink->set_tap(std::move(tap)); }

void write(Level level, std::string_view message) {
  if (logger == nullptr) return;
  const std::string line = printable(message, Colours::remove, kMaxMessageCharacters);
  logger->log(kSpdlogLevels[static_cast<size_t>(level)], spdlog::string_view_t(line));
}

}  // namespace fleet::log
