#pragma once

#include "wire/status.h"

namespace fleet::session {

// The size of `entries` as compact UTF-8 JSON, which is what the contract's limits count.
size_t json_bytes(const wire::Meta& entries);

// The labels and annotations that the game has set.
class Metadata {
 public:
  explicit Metadata(wire::Meta platform) : platform_(std::move(platform)) {}

  Result<> set_label(const std::string& key, const std::string& value);
  Result<> set_annotation(const std::string& key, const std::string& value);
  void forget_game();

  const wire::Meta& labels() const { return labels_; }
  const wire::Meta& annotations() const { return annotations_; }
  wire::Meta reported() const { return merged(labels_); }  // What Discovery is told.
  uint64_t revision() const { return revision_; }

 private:
  wire::Meta merged(wire::Meta labels) const;
  void replace(wire::Meta& current, wire::Meta next);

  wire::Meta platform_;
  wire::Meta labels_;
  wire::Meta annotations_;
  uint64_t revision_ = 0;
};

}  // namespace fleet::session
