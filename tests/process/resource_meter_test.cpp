#include <gtest/gtest.h>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "io/process.h"
#include "process/resource_meter.h"

namespace fleet::process {

namespace {

TEST(ResourceMeter, ReadsTheContainersOwnLimits) {
  const std::filesystem::path root =
      std::filesystem::temp_directory_path() / cat("fleet-test-", io::random_seed() >> 1);
  const auto write = [&](const std::string& name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  write("proc/self/cgroup", "0::/pod\n");
  write("proc/meminfo", "MemTotal:   1000 kB\n");
  write("sys/fs/cgroup/pod/memory.current", "500\n");
  write("sys/fs/cgroup/pod/memory.stat", "anon 1\ninactive_file 200\n");
  write("sys/fs/cgroup/pod/memory.max", "max\n");
  write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  write("sys/fs/cgroup/pod/cpu.stat", "usage_usec 1000000\n");
  ResourceMeter meter(ResourceMeter::Scope::cgroup, root, root);
  const Json first = to_json(meter.sample(Time(10s)));
  write("sys/fs/cgroup/pod/memory.max", "800\n");
  write("sys/fs/cgroup/pod/cpu.stat", "usage_usec 1600000\n");
  const Json second = to_json(meter.sample(Time(13s)));
  std::filesystem::remove_all(root);

  EXPECT_EQ(first["memory"].dump() + first["cpu"].dump(), R"({"cap":1024000,"used":300}null)");
  EXPECT_EQ(second["memory"].dump() + second["cpu"].dump(), R"({"cap":800,"used":300}{"max":40,"average":40})");
}

}  // namespace

}  // namespace fleet::process
