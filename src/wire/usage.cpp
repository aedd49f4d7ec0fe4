#include "wire/usage.h"

namespace fleet::wire {

namespace {

// Far above any true figure, and low enough that a thousand times as much is still a number.
constexpr int64_t kLargestFigure = int64_t{1} << 50;

std::optional<int64_t> read_figure(const Field& field) { return field.optional_integer(0, kLargestFigure); }

std::optional<Millis> read_time_spent(const Field& field) {
  const auto figure = read_figure(field);
  return figure ? std::optional(Millis(*figure)) : std::nullopt;
}

Spell read_spell(const Field& field) {
  return {.total = read_time_spent(field["total_ms"]).value_or(0ms),
          .longest = read_time_spent(field["longest_ms"]).value_or(0ms),
          .longest_from = field["longest_from"] ? field["longest_from"].time() : Time()};
}

UsageSamples read_samples(const Field& field) {
  UsageSamples samples;
  struct Columns {
    const Field& all;

    Columns& operator()(const char* name, std::vector<int64_t>& column) {
      for (const Field& one : all[name].items(UsageSamples::kMost)) column.push_back(one.integer(0, kLargestFigure));
      if (!column.empty() && column.size() != all["seconds"].json().items().size()) {
        all[name].fail("must be as long as seconds");
      }
      return *this;
    }
  } columns{field};
  UsageSamples::fields(samples, columns);
  return samples;
}

}  // namespace

MatchUsage read_match_usage(const Field& field) {
  return {.measured = Millis(field["measured_ms"].integer(1, kLargestFigure)),
          .cpu = read_time_spent(field["cpu_ms"]),
          .waited = read_time_spent(field["waited_ms"]),
          .peak_memory_mb = read_figure(field["peak_memory_mb"]),
          .dropped_packets = read_figure(field["dropped_packets"]),
          .player_time = read_time_spent(field["player_ms"]),
          .starved = read_spell(field["starved"]),
          .thread_full = read_spell(field["thread_full"]),
          .dropping = read_spell(field["dropping"]),
          .leaked_mb = read_figure(field["leaked_mb"]).value_or(0),
          .is_shared = field["shared"].boolean_or(false),
          .samples = read_samples(field["samples"])};
}

}  // namespace fleet::wire
