#pragma once

#include "net/websocket.h"

namespace fleet::net {

struct Upload {
  Url url;
  TlsContext tls;
  Headers headers;
  int file;  // Stays open until the upload is done.
  uint64_t size;
  std::function<Millis(size_t bytes)> pace;  // How long to wait before asking again; 0 lets the bytes go.
};

// POSTs a file in small pieces, and calls `done` once, with the answer's status. It reads from disk on the loop, so
// give it a loop of its own. A peer that stalls for a minute is an error.
void post_file(io::Loop& loop, Upload upload, std::function<void(Result<int>)> done);

}  // namespace fleet::net
