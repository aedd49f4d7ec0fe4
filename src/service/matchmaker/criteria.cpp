#include "service/matchmaker/criteria.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::matchmaker {

namespace {

constexpr size_t kMaxNameLength = 253;

double read_milliseconds(const Field& field) {
  const double value = field.number();
  if (value < 0 || value > Latency::kLongest) field.fail("must be from 0 to 60000");
  return value;
}

}  // namespace

bool Filters::name(const std::string& server_version) const {
  const auto label = meta.find("version");
  return version == server_version || (label != meta.end() && label->second == server_version);
}

bool Filters::admit(const std::string& server_version, const wire::Meta& server_meta, bool needs_version) const {
  if (needs_version && !name(server_version)) return false;
  return (version.empty() || version == server_version) && std::ranges::all_of(meta, [&](const auto& wanted) {
           const auto found = server_meta.find(wanted.first);
           return found != server_meta.end() && found->second == wanted.second;
         });
}

void Latency::set(std::string_view location, double milliseconds) {
  std::erase_if(measured, [&](const auto& entry) { return entry.first == location; });
  measured.emplace_back(location, milliseconds);
}

double Latency::to(std::string_view location) const {
  if (measured.empty()) return 0;
  const auto found = std::ranges::find_if(measured, [&](const auto& entry) { return entry.first == location; });
  return found == measured.end() ? kUnmeasured : found->second;
}

Filters read_filters(const Field& field) {
  // A misspelt filter that was ignored would put a match on the wrong server.
  field.allow_only({"version", "meta"});
  return {field["version"].text_or("", 0, kMaxNameLength), wire::read_meta(field["meta"])};
}

Latency read_latency(const Field& body) {
  const Field map = body.unless_empty("latency");
  if (map.json().members().size() > Latency::kMaxEntries) {
    map.fail(cat("may have at most ", Latency::kMaxEntries, " entries"), "too_many_latency_entries");
  }
  Latency latency;
  for (const auto& [location, value] : map.members(Latency::kMaxEntries, kMaxNameLength)) {
    latency.set(location, read_milliseconds(value));
  }
  if (const Field ceiling = body.unless_empty("maxLatencyMs")) {
    latency.ceiling = read_milliseconds(ceiling);
    if (latency.measured.empty()) ceiling.fail("needs a latency map", "max_latency_without_map");
  }
  return latency;
}

}  // namespace fleet::matchmaker
