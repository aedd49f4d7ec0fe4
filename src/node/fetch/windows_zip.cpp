#include "node/fetch/windows_zip.h"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::node {

namespace {

// Zeros stand for what lies outside the file, and match no record's signature.
std::string bytes_at(const io::Fd& file, int64_t offset, int64_t count) {
  std::string bytes(count, '\0');
  return pread(file.get(), bytes.data(), bytes.size(), offset) < 0 ? std::string(count, '\0') : bytes;
}

int64_t little_endian(std::string_view record, size_t offset, size_t width) {
  uint64_t number = 0;
  while (width > 0) number = number << 8 | static_cast<uint8_t>(record[offset + --width]);
  return static_cast<int64_t>(number);
}

struct ZipDirectory {
  int64_t end = 0;
  int64_t size = 0;
};

// Measured from the end of the file, since a stub before the zip makes its stated offsets wrong.
ZipDirectory find_zip_directory(const io::Fd& file) {
  constexpr int64_t kEndBytes = 22;
  constexpr int64_t kMaxCommentBytes = 0xFFFF;
  constexpr int64_t kZip64EndBytes = 56 + 20;  // The record, and its locator.
  const int64_t file_bytes = lseek(file.get(), 0, SEEK_END);
  if (file_bytes < kEndBytes) return {};
  const int64_t tail_bytes = std::min(file_bytes, kEndBytes + kMaxCommentBytes);
  const std::string tail = bytes_at(file, file_bytes - tail_bytes, tail_bytes);
  const size_t found = tail.rfind("PK\5\6", tail_bytes - kEndBytes);
  if (found == std::string::npos) return {};
  const int64_t end = file_bytes - tail_bytes + static_cast<int64_t>(found);
  const std::string zip64 = bytes_at(file, end - kZip64EndBytes, kZip64EndBytes);
  if (zip64.starts_with("PK\6\6")) return {.end = end - kZip64EndBytes, .size = little_endian(zip64, 40, 8)};
  return {.end = end, .size = little_endian(tail, found + 12, 4)};
}

// A zip does not say which code page its maker had. 437 is the format's own, and that of Windows in the United States.
Result<std::string> from_code_page(std::string text) {
  iconv_t converter = iconv_open("UTF-8", "CP437");
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return Error{"its name is in a code page, for which this machine has no table; pack the build as a .7z"};
  }
  std::string converted(text.size() * 3, '\0');  // Each of the page's 256 bytes is a character, of at most three.
  char* from = text.data();
  char* to = converted.data();
  size_t unread = text.size();
  size_t unused = converted.size();
  iconv(converter, &from, &unread, &to, &unused);
  iconv_close(converter);
  converted.resize(converted.size() - unused);
  return converted;
}

}  // namespace

bool is_zip_from_windows(const std::string& path) {
  constexpr int64_t kHeaderBytes = 46;
  constexpr std::array kWindowsSystems = {0, 10, 11, 14};  // FAT, NTFS by PKWARE's count and by Info-ZIP's, and VFAT.
  const io::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return false;
  const ZipDirectory directory = find_zip_directory(file);
  if (directory.size <= 0 || directory.size > directory.end) return false;
  for (int64_t offset = directory.end - directory.size; offset < directory.end;) {
    const std::string header = bytes_at(file, offset, kHeaderBytes);
    if (!header.starts_with("PK\1\2") || std::ranges::count(kWindowsSystems, header[5]) == 0) return false;
    // The entry's name, extra fields and comment follow its header.
    offset += kHeaderBytes + little_endian(header, 28, 2) + little_endian(header, 30, 2) + little_endian(header, 32, 2);
  }
  return true;
}

Result<std::string> name_from_windows(std::string name) {
  // libarchive does this only for a name that is UTF-8 and has no slash.
  std::ranges::replace(name, '\\', '/');
  // It has already decoded a name that the zip marks as Unicode, and some tools write UTF-8 without the mark.
  if (is_utf8(name)) return name;
  return from_code_page(std::move(name));
}

bool begins_with_drive(std::string_view name) {
  return name.size() >= 2 && std::isalpha(static_cast<uint8_t>(name[0])) != 0 && name[1] == ':';
}

bool WindowsNames::claim(const std::string& name, const std::string& spelling) {
  // A folder need not have an entry of its own: the names of what it holds make it.
  for (size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    const auto parent = spellings_.find(std::string_view(name).substr(0, slash));
    if (parent != spellings_.end() && !parent->second.empty()) return false;
  }
  const auto child = spellings_.lower_bound(name + "/");
  if (!spelling.empty() && child != spellings_.end() && child->first.starts_with(name + "/")) return false;
  return spellings_.try_emplace(name, spelling).first->second == spelling;
}

}  // namespace fleet::node
