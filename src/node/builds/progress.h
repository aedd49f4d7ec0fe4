#pragma once

#include <sys/mman.h>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

// What fleet-node and fleet-fetch share.
namespace fleet::node {

inline constexpr auto kJobVariable = "FLEET_FETCH";  // Not an argument, since it holds secrets.

// Discovery, for a build that was pushed to it.
struct FileSource {
  std::string url;
  std::string token;
  std::string ca_file;

  static void fields(auto& self, auto& field) { field("url", self.url)("token", self.token)("ca_file", self.ca_file); }
};

// In a file that both have mapped.
struct Progress {
  std::atomic<int64_t> bytes_per_second;  // The most that it may download; 0 is any.
  std::atomic<int64_t> bytes;
  std::atomic<int64_t> total;         // 0 while it is unknown.
  std::atomic<int64_t> needed_bytes;  // Of disk. fleet-fetch waits until the node has made room, and set this to 0.
  std::atomic<bool> unpacking;
  std::atomic<bool> is_trying_again;
};

struct Unmap {
  void operator()(Progress* progress) const { munmap(progress, sizeof(Progress)); }
};
using SharedProgress = std::unique_ptr<Progress, Unmap>;

inline SharedProgress map_progress(int file) {
  void* memory = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return SharedProgress(memory == MAP_FAILED ? nullptr : static_cast<Progress*>(memory));
}

// What a fetch that has broken goes on from: a part of an archive, or of the build's own folder.
inline std::string download_of(const std::string& build) { return build + ".download"; }
inline std::string draft_of(const std::string& build) { return build + ".unpacking"; }

// Inside the folder of a build that was pushed, or of an image.
inline constexpr auto kFilesName = "/files";
inline constexpr auto kManifestName = "/manifest";
inline constexpr auto kRuntimeConfigName = "/config.json";

}  // namespace fleet::node
