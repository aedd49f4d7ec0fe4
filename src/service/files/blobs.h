#pragma once

#include "net/sha256.h"
#include "service/files/storage.h"
#include "wire/blobs.h"

namespace fleet::files {

// Whole, and checked against its name. It blocks.
inline Result<std::string> read_blob(Storage& storage, const std::string& folder, const std::string& name) {
  auto bytes = storage.read(folder + name, 0, wire::kMaxBlobBytes);
  if (!bytes || net::sha256_hex(*bytes) == wire::sha256_of_blob(name)) return bytes;
  return Error{"it is damaged", "blob_damaged"};
}

// The name of every blob that a build needs, from its index. It blocks.
inline Result<std::vector<std::string>> blobs_of_build(Storage& storage, const std::string& folder,
                                                       const std::string& index_name) {
  const auto text = read_blob(storage, folder, index_name);
  const auto index = text ? wire::read_build_index(*text) : text.error();
  if (!index) return Error{"its index " + index_name + ": " + index.error().message, index.error().code};
  std::vector<std::string> names = index->packs;
  names.insert(names.end(), index->manifest.begin(), index->manifest.end());
  names.push_back(index_name);
  return names;
}

}  // namespace fleet::files
