#include "wire/build.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::wire {

namespace {

constexpr std::string_view kDigestMark = "@sha256:";

void read_archive(const Field& field, Build& build) {
  build.url = read_argument(field["url"], 1);
  const auto has_scheme = [&](std::string_view scheme) { return build.url.starts_with(scheme); };
  if (std::ranges::none_of(std::array{"http://", "https://", "s3://", "file:///"}, has_scheme)) {
    field["url"].fail("must begin with https://, http://, s3:// or file:///");
  }
  build.sha256 = lower(field["sha256"].json().text());
  if (!is_sha256(build.sha256)) field["sha256"].fail("must be 64 hex digits, as sha256sum prints them");
}

void read_image(const Field& field, Build& build) {
  constexpr size_t kMaxNameLength = 512;
  const std::string reference = read_argument(field, 1);
  const size_t mark = reference.find(kDigestMark);
  build.image = reference.substr(0, mark);
  if (mark != std::string::npos) build.sha256 = reference.substr(mark + kDigestMark.size());
  const bool is_name = is_word(build.image, "._-/:", 1, kMaxNameLength) &&
                       is_word(build.image.substr(0, 1), "", 1, 1) && build.image.find("//") == std::string::npos;
  if (!is_name || (mark != std::string::npos && !is_sha256(build.sha256))) {
    field.fail("must be a name such as registry.example.com/arena:1.4.2, which may end in @sha256: and its digest");
  }
}

}  // namespace

std::string read_argument(const Field& field, size_t min_length) {
  constexpr size_t kMaxLength = 8192;
  std::string text = field.text(min_length, kMaxLength);
  if (text.find('\0') != std::string::npos) field.fail("must not hold a NUL character");
  return text;
}

Build::Kind Build::kind() const {
  if (!path.empty()) return Kind::path;
  if (!url.empty()) return Kind::archive;
  if (!image.empty()) return Kind::image;
  return sha256.empty() ? Kind::none : Kind::folder;
}

std::string Build::image_with_digest() const { return sha256.empty() ? image : cat(image, kDigestMark, sha256); }

Build read_build(const Field& field) {
  field.allow_only({"folder", "id", "image", "url", "sha256", "path", "shared"});
  Build build{.shared = field["shared"].boolean_or(false)};
  if (!field) return build;
  if (field["folder"]) field["folder"].fail("is for `fleetctl deploy`, which pushes it and sends its id in its place");
  const std::array<bool, 4> given = {bool(field["id"]), bool(field["image"]), bool(field["path"]),
                                     field["url"] || field["sha256"]};
  if (std::ranges::count(given, true) != 1) {
    field.fail("must have just one of a folder, an id, an image, a url with its sha256, or a path");
  } else if (field["id"]) {
    build.sha256 = field["id"].json().text();
    if (!is_sha256(build.sha256)) field["id"].fail("must be 64 hex digits, as `fleetctl push` prints them");
  } else if (field["image"]) {
    read_image(field["image"], build);
    if (build.shared) field["shared"].fail("cannot go with an image");
  } else if (field["path"]) {
    build.path = read_argument(field["path"], 1);
    if (!build.path.starts_with('/')) field["path"].fail("must be a whole path, from /");
  } else {
    read_archive(field, build);
  }
  return build;
}

Json to_json(const Build& build) {
  switch (build.kind()) {
    case Build::Kind::none: return {};
    case Build::Kind::folder: return {{"id", build.sha256}, {"shared", build.shared}};
    case Build::Kind::image: return {{"image", build.image_with_digest()}};
    default:
      return {{"url", Json::or_null(build.url)},
              {"sha256", Json::or_null(build.sha256)},
              {"path", Json::or_null(build.path)},
              {"shared", build.shared}};
  }
}

}  // namespace fleet::wire
