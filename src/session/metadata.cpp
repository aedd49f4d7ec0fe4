#include "session/metadata.h"

#include "base/text.h"

namespace fleet::session {
namespace {

constexpr size_t kMaxContractAnnotationBytes = 2048;

wire::Meta laid_over(wire::Meta below, const wire::Meta& above) {
  for (const auto& [key, value] : above) below[key] = value;
  return below;
}

size_t quoted_bytes(std::string_view text) {
  size_t bytes = 2;
  for (const char c : text) {
    const bool short_escape = std::string_view("\"\\\b\f\n\r\t").find(c) != std::string_view::npos;
    bytes += short_escape ? 2 : static_cast<unsigned char>(c) < 0x20 ? 6 : 1;
  }
  return bytes;
}

}  // namespace

size_t json_bytes(const wire::Meta& entries) {
  size_t bytes = entries.empty() ? 2 : 1;
  for (const auto& [key, value] : entries) bytes += quoted_bytes(key) + quoted_bytes(value) + 2;
  return bytes;
}

wire::Meta Metadata::labels() const {
  return laid_over(laid_over(entries_.labels, entries_.agones_labels), entries_.retirement_labels);
}

wire::Meta Metadata::annotations() const { return laid_over(entries_.annotations, entries_.agones_annotations); }

wire::Meta Metadata::reported(const Entries& entries) const {
  wire::Meta all =
      laid_over(laid_over(laid_over(entries.labels, platform_), entries.agones_labels), entries.retirement_labels);
  all.erase("location");  // The platform's even when it has none, or a game could place itself anywhere.
  if (const auto location = platform_.find("location"); location != platform_.end()) all.insert(*location);
  return all;
}

Result<> Metadata::set_label(const std::string& key, const std::string& value) {
  Entries next = entries_;
  next.labels[key] = value;
  // An allocation's label must not outlast the game's answer to it.
  if (const auto given = next.agones_labels.find(key); given != next.agones_labels.end()) given->second = value;
  return adopt(std::move(next));
}

Result<> Metadata::set_annotation(const std::string& key, const std::string& value) {
  if (key.starts_with("pingcore.io/")) return Error{"annotations under pingcore.io/ belong to the platform"};
  Entries next = entries_;
  next.annotations[key] = value;
  next.agones_annotations.erase(key);
  return adopt(std::move(next));
}

Result<> Metadata::overwrite(const wire::Meta& labels, const wire::Meta& annotations) {
  return adopt({.labels = entries_.labels,
                .annotations = entries_.annotations,
                .agones_labels = laid_over(entries_.agones_labels, labels),
                .agones_annotations = laid_over(entries_.agones_annotations, annotations),
                .retirement_labels = entries_.retirement_labels});
}

Result<> Metadata::set_retirement_labels(wire::Meta labels) {
  Entries next = entries_;
  next.retirement_labels = std::move(labels);
  return adopt(std::move(next));
}

void Metadata::forget_game() {
  if (entries_ != Entries()) ++revision_;
  entries_ = {};
}

Result<> Metadata::adopt(Entries next) {
  if (json_bytes(reported(next)) > wire::kMaxMetaBytes) {
    return Error{cat("that label would make the server's meta larger than ", wire::kMaxMetaBytes, " bytes")};
  }
  if (json_bytes(next.annotations) > kMaxContractAnnotationBytes) {
    return Error{cat("the game's annotations may together be at most ", kMaxContractAnnotationBytes, " bytes")};
  }
  if (json_bytes(next.agones_annotations) > wire::kMaxAnnotationBytes) {
    return Error{cat("a server's annotations may together be at most ", wire::kMaxAnnotationBytes, " bytes")};
  }
  if (next != entries_) ++revision_;
  entries_ = std::move(next);
  return {};
}

}  // namespace fleet::session
