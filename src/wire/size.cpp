#include "wire/size.h"

#include <cmath>

#include "base/text.h"

namespace fleet::wire {

std::string in_words(const Size& size) {
  std::vector<std::string> parts;
  if (size.millicpus > 0) parts.push_back(cat(size.cpus(), " CPU"));
  if (size.memory_mb > 0) parts.push_back(cat(size.memory_mb, " MB of memory"));
  return join(parts, " and ");
}

Json to_json(const Size& size) { return {{"millicpus", size.millicpus}, {"memory_mb", size.memory_mb}}; }

Size read_size(const Field& field) {
  return {field["millicpus"].integer_or(0, 0, Size::kMostCpus * 1000),
          field["memory_mb"].integer_or(0, 0, Size::kMostMemoryMb)};
}

Json to_json(const ResourceLimits& limits) {
  Json written = Json::object();
  if (limits.size.millicpus > 0) written.add("cpu", limits.size.cpus());
  if (limits.size.memory_mb > 0) written.add("memoryMb", limits.size.memory_mb);
  return written.add("processes", limits.processes);
}

Size read_stated_size(const Field& field) {
  constexpr double kLeastCpu = 0.01;
  constexpr int64_t kLeastMemoryMb = 32;  // The agent's is part of it.

  Size size;
  if (const Field cpu = field["cpu"]) {
    const double cores = cpu.json().number().value_or(0);
    if (cores >= kLeastCpu && cores <= Size::kMostCpus) {
      size.millicpus = std::lround(cores * 1000);
    } else {
      cpu.fail(cat("must be a number of cores from ", kLeastCpu, " to ", Size::kMostCpus, ", such as 0.5"));
    }
  }
  size.memory_mb = field["memoryMb"].integer_or(0, kLeastMemoryMb, Size::kMostMemoryMb);
  return size;
}

ResourceLimits read_resource_limits(const Field& field) {
  constexpr int64_t kMostProcesses = 1'000'000;
  field.allow_only({"cpu", "memoryMb", "processes"});
  return {read_stated_size(field), field["processes"].integer_or(ResourceLimits::kUsualProcesses, 1, kMostProcesses)};
}

}  // namespace fleet::wire
