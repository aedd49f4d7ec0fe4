#pragma once

#include "wire/node.h"

namespace fleet::node::ankor {

// Where plugins' events are kept until the controller has them.
class Journal {
 public:
  // `taken` and `stored` are the numbers of a launch's next event to be appended, and to reach the disk.
  struct Position {
    int64_t taken = 0;
    int64_t stored = 0;
    size_t unstored_bytes = 0;
  };

  virtual ~Journal() = default;

  virtual std::optional<Position> position(const wire::LaunchId& id) const = 0;       // Nothing before its first event.
  virtual void append(const wire::LaunchId& id, int64_t seq, std::string event) = 0;  // In order.
  virtual void close(const wire::LaunchId& id) = 0;                                   // No more events will come.
};

}  // namespace fleet::node::ankor
