#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "service/store/history.h"

namespace fleet::test {

// A store's history, as plainly as it can be put. Nothing runs out.
struct ModelHistory {
  using Tag = std::pair<std::string, std::string>;  // With its app.

  void append(const store::Entry& entry, Time now) {
    const std::set<store::Seq> parts = links[{entry.app, entry.subject}];
    const auto rules_it_out = [&](store::Seq seq) {
      return entries[seq].part == entry.part || entries[seq].part == entry.unless;
    };
    if (std::ranges::any_of(parts, rules_it_out) || (parts.size() >= store::kMaxParts && entry.tags.empty())) return;
    head = std::max(store::seq_at(now), head + 1);
    entries[head] = entry;
    const store::Seq first = parts.empty() ? head : *parts.begin();
    links[{entry.app, entry.untag}].erase(first);
    if (entry.is_event) links[{entry.app, std::string(store::kEventTag)}].insert(head);
    if (!entry.subject.empty()) links[{entry.app, entry.subject}].insert(head);
    for (const std::string& tag : entry.tags) links[{entry.app, tag}].insert(first);
  }

  store::ScanResult scan(const store::Scan& scan) {
    const std::set<store::Seq>& linked = links[{scan.app, scan.tag}];
    std::vector<store::Seq> order;
    std::ranges::copy_if(linked, std::back_inserter(order),
                         [&](store::Seq seq) { return seq > scan.after && seq < scan.before; });
    if (scan.of_groups) std::ranges::reverse(order);
    store::ScanResult scan_result{.head = head};
    size_t bytes = 0;
    for (const store::Seq seq : order) {
      scan_result.has_more = scan_result.found.size() == scan.limit || bytes >= scan.enough_bytes;
      if (scan_result.has_more) break;
      store::ScanRow& scan_row = scan_result.found.emplace_back(store::ScanRow{seq});
      const bool has_group = scan.of_groups && !entries[seq].subject.empty();
      for (const store::Seq part : has_group ? links[{scan.app, entries[seq].subject}] : std::set{seq}) {
        bytes += scan_row.texts.emplace_back(entries[part].text).size();
      }
    }
    return scan_result;
  }

  std::map<store::Seq, store::Entry> entries;
  std::map<Tag, std::set<store::Seq>> links;
  store::Seq head = 0;
};

}  // namespace fleet::test
