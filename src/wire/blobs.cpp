#include "wire/blobs.h"

#include "base/text.h"

namespace fleet::wire {

std::string blob_name(int64_t generation, std::string_view sha256) { return cat(generation, "-", sha256); }

std::optional<int64_t> generation_of_blob(std::string_view name) {
  const std::string_view generation = name.substr(0, name.find('-'));
  if (!is_digits(generation, 1, 18) || !is_sha256(sha256_of_blob(name))) return std::nullopt;
  return parse_integer(generation);
}

Json to_json(const BuildIndex& index) {
  return {{"format", BuildIndex::kFormat}, {"manifest", index.manifest}, {"packs", index.packs}};
}

Result<BuildIndex> read_build_index(std::string_view text) {
  const auto read_names = [](const Field& list) {
    std::vector<std::string> names;
    for (const Field& name : list.items(kMaxBlobsInABuild)) {
      if (!generation_of_blob(names.emplace_back(name.json().text()))) name.fail("is no blob's name");
    }
    return names;
  };
  const auto document = Json::parse(text);
  if (!document) return document.error();
  return read_json(*document, [&](const Field& top) {
    if (top["format"].integer(1, INT32_MAX) != BuildIndex::kFormat) top["format"].fail("is that of a later release");
    return BuildIndex{read_names(top["manifest"]), read_names(top["packs"])};
  });
}

}  // namespace fleet::wire
