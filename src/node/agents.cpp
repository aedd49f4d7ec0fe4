#include "node/agents.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <csignal>

#include "io/log.h"
#include "io/process.h"
#include "node/log_tail.h"
#include "node/process_table.h"

namespace fleet::node {

namespace {

// Only of our own child.
std::optional<ExitStatus> reap(const io::Fd& process) {
  siginfo_t facts{};
  if (waitid(P_PIDFD, process.get(), &facts, WEXITED | WNOHANG) != 0 || facts.si_pid == 0) return std::nullopt;
  if (facts.si_code == CLD_EXITED) return ExitStatus{facts.si_status};
  return ExitStatus{128 + facts.si_status, io::signal_name(facts.si_status)};
}

// An agent that was killed took its game's command with it, but not what a launcher had started, which holds the ports.
void kill_what_it_left(const wire::LaunchId& id) {
  const std::string marker = marker_of(id);
  each_process("environ", [&](const ProcessId& process, const std::vector<std::string_view>& entries) {
    if (std::ranges::count(entries, marker) > 0) send_signal(open_process(process), SIGKILL);
  });
}

}  // namespace

std::map<wire::LaunchId, Tenant> Agents::find_running() const {
  std::map<wire::LaunchId, Tenant> found;
  each_process("cmdline", [&](const ProcessId& process, const std::vector<std::string_view>& arguments) {
    auto tenant = recognise_agent(settings_.state_dir, arguments);
    if (!tenant || !runs_as_us(process)) return;
    tenant->process = process;
    // A wrapper has the same words, and came first.
    Tenant& oldest = found.try_emplace(tenant->id, *tenant).first->second;
    if (process.started < oldest.process->started) oldest = *tenant;
  });
  return found;
}

void Agents::add_running(State& state) const {
  for (const auto& [id, running] : find_running()) {
    Tenant& tenant = state.tenants[running.slot];
    if (tenant.id != id) tenant = running;
    tenant.process = running.process;
    tenant.ports = running.ports;
    log::info("adopting ", tenant.role.server, " in slot ", slot_name(tenant.slot), ", pid ", tenant.process->pid);
  }
}

Result<ProcessId> Agents::start(const Tenant& tenant, const wire::Order& order, const std::string& build) const {
  const auto command = prepare_agent(settings_, tenant, order, build);
  if (!command) return command.error();
  const std::string log_path = folder_of(settings_.state_dir, tenant).log();
  const io::Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const io::Fd log_file(open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!log_file) return io::system_error("cannot write ", log_path);
  const auto pid = process::spawn(*command, {nothing.get(), log_file.get(), log_file.get()});
  if (!pid) return pid.error();
  return identify(*pid).value_or(ProcessId{.pid = *pid});
}

void Agents::watch(const Tenant& tenant, std::function<void(const Machine::Ending&)> ended) {
  await(watched_[tenant.id] = {tenant, std::move(ended)}, tenant.process);
}

void Agents::await(Watched& watched, const std::optional<ProcessId>& process) {
  watched.exit.reset();
  watched.process = process ? open_process(*process) : io::Fd();
  if (!watched.process) return loop_.post([this, &watched] { gone(watched); });
  watched.exit = std::make_unique<io::FdWatch>(loop_, watched.process.get());
  watched.exit->when_readable([this, &watched] { gone(watched); });
}

void Agents::gone(Watched& watched) {
  const wire::LaunchId id = watched.tenant.id;
  const process::LaunchFolder folder = folder_of(settings_.state_dir, watched.tenant);
  Machine::Ending ending{reap(watched.process)};
  if (const auto own_word = folder.exit()) {
    ending.status = {*own_word};
  } else if (const auto running = find_running(); running.contains(id)) {
    return await(watched, running.at(id).process);  // It was only a wrapper that ended.
  } else {
    kill_what_it_left(id);
  }
  ending.last_lines = last_lines(folder, wire::kMaxLastLines);
  const auto last = watched_.extract(id);
  last.mapped().ended(ending);
}

void Agents::signal(const Tenant& tenant, int signal) const {
  if (const auto found = watched_.find(tenant.id); found != watched_.end()) send_signal(found->second.process, signal);
}

}  // namespace fleet::node
