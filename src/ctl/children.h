#pragma once

#include <list>

#include "io/fd.h"
#include "process/line_splitter.h"
#include "process/process_tree.h"
#include "process/spawn.h"

namespace fleet::ctl {

// Programs that we start, with their output in lines.
class Children {
 public:
  struct Events {
    std::function<void(const std::string& name, std::string_view line)> line;
    std::function<void(const std::string& name, const ExitStatus& status)> exited;  // After its last line.
    Task reaped;                                                                    // A child or an orphan has gone.
  };

  Children(io::Loop& loop, Events events);

  Result<> start(const std::string& name, const process::Command& command);
  std::map<pid_t, std::string> running() const;  // With the orphans that have come to us, which have no name.

 private:
  struct Child {
    std::string name;
    pid_t pid = 0;
    io::Fd output;
    std::unique_ptr<io::FdWatch> watch;
    process::LineSplitter lines;
  };

  bool read_some(Child& child) const;
  void pump(Child& child);

  io::Loop& loop_;
  Events events_;
  process::ProcessTree processes_;
  std::list<Child> children_;
};

}  // namespace fleet::ctl
