#pragma once

#include "base/field.h"

namespace fleet::wire {

// CPU and memory: what a server is promised, or what a node has for its servers. A server that states none has 0.
struct Size {
  static constexpr int64_t kMostCpus = 4096;
  static constexpr int64_t kMostMemoryMb = 64 << 20;

  int64_t millicpus = 0;
  int64_t memory_mb = 0;

  double cpus() const { return static_cast<double>(millicpus) / 1000; }
  // A part that it states none of is not lacking, even where more has been given out than there is.
  bool holds(const Size& other) const {
    return other.millicpus <= std::max<int64_t>(millicpus, 0) && other.memory_mb <= std::max<int64_t>(memory_mb, 0);
  }

  Size operator-(const Size& other) const { return {millicpus - other.millicpus, memory_mb - other.memory_mb}; }
  bool operator==(const Size&) const = default;
};

// A deployment's `resources`.
struct ResourceLimits {
  static constexpr int64_t kUsualProcesses = 4096;

  Size size;
  int64_t processes = kUsualProcesses;  // With their threads.

  bool operator==(const ResourceLimits&) const = default;
};

std::string in_words(const Size& size);  // "0.5 CPU and 800 MB of memory", without a part that is 0.

Json to_json(const Size& size);
Json to_json(const ResourceLimits& limits);
Size read_size(const Field& field);
Size read_stated_size(const Field& field);  // From a user's `cpu` and `memoryMb`.
ResourceLimits read_resource_limits(const Field& field);

}  // namespace fleet::wire
