#pragma once

#include "base/codec.h"

// What the store knows of an app's files. docs/builds.md says why no kept build can lose a blob.
namespace fleet::files {

// A folder that was pushed whole.
struct PushedBuild {
  std::string index;  // Its blob.
  int64_t bytes = 0;  // Unpacked.
  // When it was last pushed or deployed. A deploy rewrites it, and so conflicts with a sweep that would drop it.
  Time used_at;

  static void fields(auto& self, auto& field) {
    field("index", self.index)("bytes", self.bytes)("used_at", self.used_at);
  }
};

// Where an app's blobs are, and who is adding to them.
struct Space {
  std::string id;  // Its folder. A store that has been lost gets another, and so never sweeps the old one's blobs.
  // Each sweep ends one. Pushes write names of the current one alone, and a sweep removes names of earlier ones alone.
  int64_t generation = 1;
  int64_t bytes = 0;                   // As last counted, with what has been let in since.
  std::map<std::string, Time> pushes;  // That are unfinished: when each was last heard from.
  bool has_leftovers = false;   // A push has ended since the last sweep began, and may have left blobs of no build.
  bool is_being_swept = false;  // Or was, by an instance that did not finish.

  // A backup sets this. The store that it was made of may still be using the same blobs, or be gone back to.
  bool is_copy = false;
  Time unswept_until;
  std::map<std::string, Time> lost_indexes;  // Of kept builds: when sweeps began to miss each.

  // With what has been let in while the blobs were being counted.
  void recount(int64_t counted, int64_t bytes_before) { bytes = counted + std::max<int64_t>(bytes - bytes_before, 0); }
  std::string folder(const std::string& app) const { return "v1/" + app + "/" + id + "/"; }

  static void fields(auto& self, auto& field) {
    field("id", self.id)("generation", self.generation)("bytes", self.bytes)("pushes", self.pushes);
    field("has_leftovers", self.has_leftovers)("is_being_swept", self.is_being_swept);
    field("is_copy", self.is_copy)("unswept_until", self.unswept_until)("lost_indexes", self.lost_indexes);
  }
};

}  // namespace fleet::files
