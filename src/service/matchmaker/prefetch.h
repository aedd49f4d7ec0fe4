// A long queue does not fit in the processor's cache, so a run asks for each ticket's memory before it is needed.

#pragma once

#include <span>

#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

// Inlined by force, or GCC finds that these have no effect and drops the calls.
template <typename T>
[[gnu::always_inline]] inline void prefetch(std::span<const T> objects) {
  constexpr size_t kCacheLine = 64;
  const auto bytes = std::as_bytes(objects);
  for (size_t at = 0; at < bytes.size(); at += kCacheLine) __builtin_prefetch(&bytes[at]);
}

// For a pass that has reached `turn`: first a ticket itself, and some turns later what it points to.
[[gnu::always_inline]] inline void prefetch_ahead(const std::vector<const Ticket*>& tickets, size_t turn) {
  constexpr size_t kLead = 4;
  if (turn + (2 * kLead) >= tickets.size()) return;
  prefetch(std::span(tickets[turn + (2 * kLead)], 1));
  const Ticket& sooner = *tickets[turn + kLead];
  prefetch(std::span(sooner.latency.measured));
  prefetch(std::span(sooner.rules));
  if (!sooner.attributes.empty()) __builtin_prefetch(&*sooner.attributes.begin());
}

}  // namespace fleet::matchmaker
