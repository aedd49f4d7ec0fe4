#include "game/session_hook.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>

#include "base/text.h"
#include "config/console_template.h"
#include "io/log.h"
#include "io/process.h"

namespace fleet::game {

void SessionHook::tell(const process::Command& game, const ServerId& server, const wire::Allocate& session) {
  const std::string name = cat("game.onSession, for match ", session.id, ": ");
  if (steps_.size() >= kMaxWaitingSteps) return log::warn(name, "too many earlier commands wait, so nothing is sent");
  const bool was_idle = steps_.empty();
  const std::string text =
      Json{{"allocationId", session.id}, {"serverId", server}, {"claims", session.claims}, {"context", session.context}}
          .dump();
  if (!settings_.exec.empty()) {
    steps_.emplace_back(name + "exec", [this, game, text] {
      if (const Result<> started = execute(game, text); !started) finish_step(started.error().message);
    });
  }
  const auto match = Json::parse_envelope(text);
  for (const std::string& pattern : settings_.console) {
    // Only its first word is logged, since the rest may be a password.
    const std::string step = cat(name, "\"", split(trim(pattern), ' ').front(), "\"");
    const auto command = match ? config::fill_console_template(pattern, *match) : match.error();
    if (command) steps_.emplace_back(step, [this, command] { type(*command, loop_.now() + kTimeout); });
    if (!command) log::warn(step, " is not sent: ", command.error().message);
  }
  if (was_idle) next();
}

void SessionHook::next() {
  if (!steps_.empty()) timer_.after(0ms, steps_.front().second);
}

void SessionHook::finish_step(const std::string& problem) {
  if (!problem.empty()) log::warn(steps_.front().first, " has failed: ", problem);
  timer_.cancel();
  side_.kill();
  if (!file_.empty()) unlink(std::exchange(file_, {}).c_str());
  steps_.pop_front();
  next();
}

Result<> SessionHook::execute(process::Command command, const std::string& match) {
  const std::string folder = io::environment("TMPDIR");
  std::string path = cat(folder.empty() ? "/tmp" : folder, "/fleet-match-XXXXXX.json");
  const io::Fd file(mkostemps(path.data(), sizeof ".json" - 1, O_CLOEXEC));
  if (file) file_ = path;
  const bool is_written = file && io::write_all(file.get(), match) &&
                          (!command.uid || fchown(file.get(), static_cast<uid_t>(*command.uid), -1) == 0);
  if (!is_written) return io::system_error("cannot write ", path);
  command.arguments = settings_.exec;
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
void SessionHook::type(const std::string& command, Time give_up_at) {
  type_(command, [this, life = std::weak_ptr(life_), command, give_up_at](const wire::Reply& reply) {
    if (life.expired()) return;
    if (!reply && reply.error().code == "console_offline" && loop_.now() < give_up_at) {
      return timer_.after(500ms, [this, command, give_up_at] { type(command, give_up_at); });
    }
    finish_step(reply ? "" : reply.error().message);
  });
}

void SessionHook::stop() {
  if (steps_.empty()) return;
  life_ = std::make_shared<bool>();
  steps_.resize(1);
  finish_step("");
}

}  // namespace fleet::game
