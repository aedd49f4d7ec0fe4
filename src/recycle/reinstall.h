#pragma once

#include <stop_token>
#include <unordered_map>

#include "io/folder.h"

namespace fleet::recycle {

// Makes a folder equal to an image, copying only what differs. The first run reads both. Later runs trust a file
// whose inode and change time stand as we left them, since no program can set a change time back.
class Reinstaller {
 public:
  static constexpr int kMaxImageDepth = 200;

  struct Owner {
    uint32_t uid;
    uint32_t gid;
  };
  void give_copies_to(Owner owner) { owner_ = owner; }  // Instead of whoever owns each file of the image.

  Result<> run(const std::string& image, const std::string& root, const std::stop_token& stop = {});

 private:
  struct Stamp {
    int64_t changed_ns;
    uint64_t image_inode;
    int64_t image_changed_ns;
    bool operator==(const Stamp&) const = default;
  };
  using Stamps = std::unordered_map<uint64_t, Stamp>;  // By inode.

  // One name in both trees.
  struct EntryPair {
    const io::Folder& image;
    const io::Folder& root;
    const io::Entry& wanted;
    const io::Entry* present;
  };

  Result<> match_contents(const io::Folder& image, const io::Folder& root, int depth);
  Result<> match(EntryPair place, int depth);
  Result<> match_folder(const EntryPair& place, int depth);
  bool is_intact(const EntryPair& place);
  Result<> copy_file(const EntryPair& place);
  void remember(const io::Entry& wanted, const io::Entry& present);

  std::optional<Owner> owner_;
  Stamps known_;
  Stamps confirmed_;  // By the run in progress.
  int64_t latest_change_ns_ = 0;
  std::stop_token stop_;
};

}  // namespace fleet::recycle
