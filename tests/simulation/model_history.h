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
    const std::set<store::Seq> parts = marks[{entry.app, entry.subject}];
    const auto rules_it_out = [&](store::Seq seq) {
      return entries[seq].part == entry.part || entries[seq].part == entry.unless;
    };
    if (std::ranges::any_of(parts, rules_it_out) || (parts.size() >= store::kMaxParts && entry.tags.empty())) return;
    head = std::max(store::seq_at(now), head + 1);
    entries[head] = entry;
    const store::Seq first = parts.empty() ? head : *parts.begin();
    marks[{entry.app, entry.untag}].erase(first);
    if (entry.is_event) marks[{entry.app, std::string(store::kEventTag)}].insert(head);
    if (!entry.subject.empty()) marks[{entry.app, entry.subject}].insert(head);
    for (const std::string& tag : entry.tags) marks[{entry.app, tag}].insert(first);
  }

  store::Findings scan(const store::Scan& scan) {
    const std::set<store::Seq>& marked = marks[{scan.app, scan.tag}];
    std::vector<store::Seq> order;
    std::ranges::copy_if(marked, std::back_inserter(order),
                         [&](store::Seq seq) { return seq > scan.after && seq < scan.before; });
    if (scan.of_dossiers) std::ranges::reverse(order);
    store::Findings findings{.head = head};
    size_t bytes = 0;
    for (const store::Seq seq : order) {
      findings.has_more = findings.found.size() == scan.limit || bytes >= scan.enough_bytes;
      if (findings.has_more) break;
      store::Finding& finding = findings.found.emplace_back(store::Finding{seq});
      for (const store::Seq part : scan.of_dossiers ? marks[{scan.app, entries[seq].subject}] : std::set{seq}) {
        bytes += finding.texts.emplace_back(entries[part].text).size();
      }
    }
    return findings;
  }

  std::map<store::Seq, store::Entry> entries;
  std::map<Tag, std::set<store::Seq>> marks;
  store::Seq head = 0;
};

}  // namespace fleet::test
