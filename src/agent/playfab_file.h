#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "io/fd.h"
#include "io/process.h"

namespace fleet::agent {

// The file from which PlayFab's SDK learns where we are. It holds no secret, and the game may be another user.
class PlayFabFile {
 public:
  PlayFabFile() = default;
  PlayFabFile(const PlayFabFile&) = delete;
  PlayFabFile& operator=(const PlayFabFile&) = delete;
  ~PlayFabFile() { remove(); }

  Result<> write(std::string_view name, std::string_view text) {
    constexpr mode_t kForAll = 0644;
    const std::string folder = io::environment("TMPDIR");
    path_ = cat(folder.empty() ? "/tmp" : folder, "/fleet-agent-gsdk-", name, ".json");
    remove();
    const io::Fd file(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kForAll));
    if (file && fchmod(file.get(), kForAll) == 0 && io::write_all(file.get(), text)) return {};
    return Error{io::system_error("cannot write PlayFab's settings to ", path_).message +
                 "; set TMPDIR to a folder that the game can read"};
  }
  const std::string& path() const { return path_; }

 private:
  void remove() const {
    if (!path_.empty()) unlink(path_.c_str());
  }

  std::string path_;
};

}  // namespace fleet::agent
