#include "game/hooks.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>

#include "base/text.h"
#include "config/console_template.h"
#include "io/log.h"
#include "io/process.h"

namespace fleet::game {

namespace {

// No more of a command is logged, since the rest may be a password.
std::string first_word_of(std::string_view command) { return cat("\"", split(trim(command), ' ').front(), "\""); }

}  // namespace

void Hooks::tell(const process::Command& game, const ServerId& server, const wire::Allocate& session) {
  const std::string name = cat("game.onSession, for match ", session.id, ": ");
  if (steps_.size() >= kMaxWaitingSteps) return log::warn(name, "too many earlier commands wait, so nothing is sent");

  const std::string text =
      Json{{"allocationId", session.id}, {"serverId", server}, {"claims", session.claims}, {"context", session.context}}
          .dump();
  if (!settings_.on_session.exec.empty()) {
    add_step(name + "exec", [this, game, text] {
      if (const Result<> started = execute(game, text); !started) finish_step(started.error().message);
    });
  }
  const auto match = Json::parse_envelope(text);
  for (const std::string& pattern : settings_.on_session.console) {
    const std::string step = name + first_word_of(pattern);
    const auto command = match ? config::fill_console_template(pattern, *match) : match.error();
    if (command) add_typing(step, *command);
    if (!command) log::warn(step, " is not sent: ", command.error().message);
  }
}

// A command that names {seconds} is for a server with a deadline.
void Hooks::tell(wire::LeaveReason reason, Time stops_at) {
  Json values{{"reason", name_of(reason, wire::kLeaveReasons)}};
  if (stops_at != kNever) values.add("seconds", std::max<int64_t>(whole_seconds(stops_at - loop_.now()), 0));
  for (const std::string& pattern : settings_.on_retire.console) {
    const auto command = config::fill_console_template(pattern, values);
    if (command && steps_.size() < kMaxWaitingSteps) add_typing("game.onRetire: " + first_word_of(pattern), *command);
  }
}

void Hooks::add_step(std::string name, Task task) {
  steps_.emplace_back(std::move(name), std::move(task));
  if (steps_.size() == 1) next();
}

void Hooks::add_typing(const std::string& name, const std::string& command) {
  add_step(name, [this, command] { type(command, loop_.now() + kTimeout); });
}

void Hooks::next() {
  if (!steps_.empty()) timer_.after(0ms, steps_.front().second);
}

void Hooks::finish_step(const std::string& problem) {
  if (!problem.empty()) log::warn(steps_.front().first, " has failed: ", problem);
  timer_.cancel();
  side_.kill();
  if (!file_.empty()) unlink(std::exchange(file_, {}).c_str());
  steps_.pop_front();
  next();
}

Result<> Hooks::execute(process::Command command, const std::string& match) {
  const std::string folder = io::environment("TMPDIR");
  std::string path = cat(folder.empty() ? "/tmp" : folder, "/fleet-match-XXXXXX.json");
  const io::Fd file(mkostemps(path.data(), sizeof ".json" - 1, O_CLOEXEC));
  if (file) file_ = path;
  const bool is_written = file && io::write_all(file.get(), match) &&
                          (!command.uid || fchown(file.get(), static_cast<uid_t>(*command.uid), -1) == 0);
  if (!is_written) return io::system_error("cannot write ", path);
  command.arguments = settings_.on_session.exec;
  std::ranges::replace(command.arguments, std::string("{file}"), path);
  command.environment.push_back("FLEET_MATCH_FILE=" + path);
  timer_.after(kTimeout, [this] { finish_step("it did not finish in 30 s"); });
  return side_.run(command, [this](const ExitStatus& status, const std::string& errors) {
    const std::string_view said = trim(errors);
    const std::string last_line = printable(said.substr(said.rfind('\n') + 1), Colours::remove, 300);
    finish_step(
        status.code == 0 ? "" : cat("it exited with status ", status.code, last_line.empty() ? "" : ": ", last_line));
  });
}

// One that has timed out may have been run, so it is not sent again.
void Hooks::type(const std::string& command, Time give_up_at) {
  type_(command, [this, life = std::weak_ptr(life_), command, give_up_at](const wire::Reply& reply) {
    if (life.expired()) return;
    if (!reply && reply.error().code == "console_offline" && loop_.now() < give_up_at) {
      return timer_.after(500ms, [this, command, give_up_at] { type(command, give_up_at); });
    }
    finish_step(reply ? "" : reply.error().message);
  });
}

void Hooks::stop() {
  if (steps_.empty()) return;
  life_ = std::make_shared<bool>();
  steps_.resize(1);
  finish_step("");
}

}  // namespace fleet::game
