#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/result.h"

// The names in a zip that was made on Windows.
namespace fleet::node {

// Whether the zip's directory says so of every entry. libarchive reads that too, but does not pass it on. A zip from
// Unix that a file was added to on Windows does not count, so that its names stay as its game knows them.
bool is_zip_from_windows(const std::string& path);

// The name as Explorer reads it: in UTF-8, and with a slash between folders.
Result<std::string> name_from_windows(std::string name);

bool begins_with_drive(std::string_view name);

// Finds two entries that the conversion gives one name, since nothing says which of them the game needs.
class WindowsNames {
 public:
  // False if a file of another spelling has that name, or if a file and a folder would share one. A folder's `spelling`
  // is empty, since it may have any number.
  bool claim(const std::string& name, const std::string& spelling);

 private:
  std::map<std::string, std::string, std::less<>> spellings_;  // By name.
};

}  // namespace fleet::node
