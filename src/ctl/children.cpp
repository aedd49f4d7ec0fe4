#include "ctl/children.h"

#include <unistd.h>
#include <array>

namespace fleet::ctl {

Children::Children(io::Loop& loop, Events events) : loop_(loop), events_(std::move(events)), processes_(loop) {
  processes_.after_reaping(events_.reaped);
}

Result<> Children::start(const std::string& name, const process::Command& command) {
  auto input = io::make_pipe();
  if (!input) return input.error();
  auto output = io::make_pipe();
  if (!output) return output.error();
  const auto pid = process::spawn(command, {input->read.get(), output->write.get(), output->write.get()});
  if (!pid) return pid.error();

  const auto child = children_.insert(children_.end(), {name, *pid, std::move(output->read)});
  io::set_nonblocking(child->output.get());
  child->watch = std::make_unique<io::FdWatch>(loop_, child->output.get());
  pump(*child);
  processes_.expect(*pid, [this, child, name](const ExitStatus& status) {
    while (read_some(*child)) continue;
    children_.erase(child);
    events_.exited(name, status);
  });
  return {};
}

bool Children::read_some(Child& child) const {
  std::array<char, 16384> buffer{};
  const ssize_t count = read(child.output.get(), buffer.data(), buffer.size());
  if (count == 0) child.watch.reset();
  if (count > 0) {
    child.lines.feed({buffer.data(), static_cast<size_t>(count)},
                     [&](std::string_view line) { events_.line(child.name, line); });
  }
  return count > 0;
}

void Children::pump(Child& child) {
  if (!child.watch) return;
  child.watch->when_readable([this, &child] {
    read_some(child);
    pump(child);
  });
}

std::map<pid_t, std::string> Children::running() const {
  std::map<pid_t, std::string> all;
  for (const Child& child : children_) all[child.pid] = child.name;
  for (const auto& member : processes_.descendants().value_or(std::vector<process::ProcessTree::Member>())) {
    if (member.parent == getpid()) all.try_emplace(member.pid);
  }
  return all;
}

}  // namespace fleet::ctl
