#pragma once

#include <cstring>
#include <map>

#include "base/text.h"
#include "net/sha256.h"
#include "service/store/history.h"

// A history as both stores keep it, which is how it passes from one to the other.
namespace fleet::store {

// An index holds this for a tag, since it is a fifth the size of the text.
inline int64_t number_of_tag(std::string_view app, std::string_view tag) {
  int64_t number = 0;
  std::memcpy(&number, net::sha256(cat(app, "/", tag)).data(), sizeof number);
  return number;
}

// That a tag leads to an entry.
struct TagLink {
  int64_t tag = 0;
  Seq seq = 0;
  auto operator<=>(const TagLink&) const = default;
};

// It does not own its text.
struct StoredEntry {
  Seq seq = 0;
  std::string_view app;  // Whose share it counts towards. Empty if it was stored before there were shares.
  std::optional<int64_t> subject;
  bool is_first = false;  // Of its group. False is always safe, and only costs a look at the index.
  std::string_view part;
  std::string_view event_of;  // Its app, if it is an event.
  std::vector<TagLink> made;
  std::vector<TagLink> removed;
  std::string_view text;
};

struct HistoryBounds {
  Seq born = 0;
  Seq head = 0;
  std::map<std::string, Seq> floors;  // By app.
};

}  // namespace fleet::store
