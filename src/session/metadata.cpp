#include "session/metadata.h"

#include "base/text.h"

namespace fleet::session {
namespace {

constexpr size_t kMaxAnnotationBytes = 2048;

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

wire::Meta Metadata::merged(wire::Meta labels) const {
  labels.erase("location");  // The platform's even when it has none, or a game could place itself anywhere.
  for (const auto& [key, value] : platform_) labels[key] = value;
  return labels;
}

Result<> Metadata::set_label(const std::string& key, const std::string& value) {
  wire::Meta next = labels_;
  next[key] = value;
  if (json_bytes(merged(next)) > wire::kMaxMetaBytes) {
    return Error{cat("that label would make the server's meta larger than ", wire::kMaxMetaBytes, " bytes")};
  }
  replace(labels_, std::move(next));
  return {};
}

Result<> Metadata::set_annotation(const std::string& key, const std::string& value) {
  if (key.starts_with("pingcore.io/")) return Error{"annotations under pingcore.io/ belong to the platform"};
  wire::Meta next = annotations_;
  next[key] = value;
  if (json_bytes(next) > kMaxAnnotationBytes) {
    return Error{cat("the game's annotations may together be at most ", kMaxAnnotationBytes, " bytes")};
  }
  replace(annotations_, std::move(next));
  return {};
}

void Metadata::forget_game() {
  replace(labels_, {});
  replace(annotations_, {});
}

void Metadata::replace(wire::Meta& current, wire::Meta next) {
  if (current != next) ++revision_;
  current = std::move(next);
}

}  // namespace fleet::session
