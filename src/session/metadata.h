#pragma once

#include "wire/status.h"

namespace fleet::session {

// The size of `entries` as compact UTF-8 JSON, which is what the contract's limits count.
size_t json_bytes(const wire::Meta& entries);

// The labels and annotations that the game and allocations have set. A refusal changes nothing.
class Metadata {
 public:
  explicit Metadata(wire::Meta platform) : platform_(std::move(platform)) {}

  // By the contract's rules: the platform's labels win, and annotations are small.
  Result<> set_label(const std::string& key, const std::string& value);
  Result<> set_annotation(const std::string& key, const std::string& value);
  // By Agones's: a label replaces the one that the server started with, which is how a backend locks a server.
  Result<> overwrite(const wire::Meta& labels, const wire::Meta& annotations);
  Result<> set_retirement_labels(wire::Meta labels);  // They are over all others, until they are replaced.
  void forget_game();

  wire::Meta labels() const;  // Without the platform's.
  wire::Meta annotations() const;
  wire::Meta reported() const { return reported(entries_); }  // What Discovery is told.
  uint64_t revision() const { return revision_; }

 private:
  struct Entries {
    wire::Meta labels;
    wire::Meta annotations;
    wire::Meta agones_labels;
    wire::Meta agones_annotations;
    wire::Meta retirement_labels;
    bool operator==(const Entries&) const = default;
  };

  wire::Meta reported(const Entries& entries) const;
  Result<> adopt(Entries next);

  wire::Meta platform_;
  Entries entries_;
  uint64_t revision_ = 0;
};

}  // namespace fleet::session
