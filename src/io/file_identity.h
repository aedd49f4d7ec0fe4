#pragma once

#include <sys/fsuid.h>
#include <unistd.h>

namespace fleet::io {

// Under a root node an agent has two users. Its effective one is the game's, so nothing that a deployment's config
// names is opened with more rights than the game has. Its real one is its own, which the game can neither signal nor
// read. While one of these lasts, this thread opens files with the real one. In any other process the two are the same.
class FileIdentity {
 public:
  static FileIdentity own() { return {getuid(), getgid()}; }
  // For the spool, which the game's files move into and which the game cannot enter.
  static FileIdentity with_own_group() { return {geteuid(), getgid()}; }

  static FileIdentity of(uid_t uid, gid_t gid) { return {uid, gid}; }  // For root.

  FileIdentity(const FileIdentity&) = delete;
  ~FileIdentity() {
    setfsuid(uid_before_);
    setfsgid(gid_before_);
  }

 private:
  FileIdentity(uid_t uid, gid_t gid)
      : uid_before_(static_cast<uid_t>(setfsuid(uid))), gid_before_(static_cast<gid_t>(setfsgid(gid))) {}

  uid_t uid_before_;
  gid_t gid_before_;
};

}  // namespace fleet::io
