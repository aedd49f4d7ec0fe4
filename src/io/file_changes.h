#pragma once

#include <string>
#include <vector>

namespace fleet::io {

// Notices that files were rewritten or replaced, also behind a symlink, as Kubernetes and certbot replace them.
class FileChanges {
 public:
  explicit FileChanges(std::vector<std::string> paths) : paths_(std::move(paths)), seen_(look()) {}

  bool any();  // Since the last call.

 private:
  std::string look() const;

  std::vector<std::string> paths_;
  std::string seen_;
};

}  // namespace fleet::io
