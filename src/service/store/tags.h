#pragma once

#include <cstring>

#include "base/text.h"
#include "net/sha256.h"

namespace fleet::store {

// An index holds this for a tag, since it is a fifth the size of the text.
inline int64_t number_of_tag(std::string_view app, std::string_view tag) {
  int64_t number = 0;
  std::memcpy(&number, net::sha256(cat(app, "/", tag)).data(), sizeof number);
  return number;
}

}  // namespace fleet::store
