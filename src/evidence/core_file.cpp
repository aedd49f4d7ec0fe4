#include "evidence/core_file.h"

#include <elf.h>
#include <algorithm>
#include <cstring>

namespace fleet::evidence {

namespace {

template <typename T>
std::optional<T> read_at(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return std::nullopt;
  T value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// The first note is the `elf_prstatus` of the thread that crashed. Before its session come a signal's details, two
// words of masks, and three other ids.
template <typename Word>
std::optional<int32_t> read_session(std::string_view start, uint64_t notes) {
  constexpr size_t kNameBytes = 8;  // "CORE", padded.
  constexpr size_t kSessionAt = 16 + (2 * sizeof(Word)) + (3 * sizeof(int32_t));
  const auto note = read_at<Elf32_Nhdr>(start, notes);
  if (!note || note->n_type != NT_PRSTATUS) return std::nullopt;
  return read_at<int32_t>(start, notes + sizeof(Elf32_Nhdr) + kNameBytes + kSessionAt);
}

template <typename Header, typename Segment>
std::optional<CoreHeader> read_elf(std::string_view start) {
  const auto header = read_at<Header>(start, 0);
  if (!header || header->e_type != ET_CORE) return std::nullopt;
  std::optional<int32_t> session;
  uint64_t size = 0;
  for (size_t index = 0; index < header->e_phnum; ++index) {
    const auto segment = read_at<Segment>(start, header->e_phoff + (index * sizeof(Segment)));
    if (!segment) return std::nullopt;
    if (segment->p_type == PT_NOTE) session = read_session<decltype(header->e_phoff)>(start, segment->p_offset);
    if (segment->p_filesz > 0) size = std::max(size, uint64_t{segment->p_offset} + segment->p_filesz);
  }
  return session ? std::optional(CoreHeader{*session, size}) : std::nullopt;
}

}  // namespace

std::optional<CoreHeader> read_core_header(std::string_view start) {
  if (start.size() < EI_NIDENT || !start.starts_with(ELFMAG)) return std::nullopt;
  return start[EI_CLASS] == ELFCLASS32 ? read_elf<Elf32_Ehdr, Elf32_Phdr>(start)
                                       : read_elf<Elf64_Ehdr, Elf64_Phdr>(start);
}

std::string glob_of_core_pattern(std::string_view pattern) {
  std::string glob;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char letter = pattern[at];
    if (letter == '%') {
      ++at;
      if (!glob.ends_with('*')) glob += '*';
    } else if (letter != '/' || (!glob.empty() && !glob.ends_with('/'))) {
      glob += std::string_view("*?[\\").find(letter) == std::string_view::npos ? letter : '?';
    }
  }
  return glob;
}

}  // namespace fleet::evidence
