#include "service/store/sqlite_history.h"

#include <algorithm>

namespace fleet::store {

namespace {

// An entry lists the links that it has made, and the one that it has removed, as pairs of 64-bit numbers.
constexpr auto kHistorySchema = R"(
  CREATE TABLE entries (seq INTEGER PRIMARY KEY, subject INTEGER, is_first INTEGER NOT NULL, part TEXT NOT NULL,
                        event_of TEXT NOT NULL, made BLOB NOT NULL, removed BLOB NOT NULL, text TEXT NOT NULL);
  CREATE TABLE marks (tag INTEGER, seq INTEGER, PRIMARY KEY (tag, seq)) WITHOUT ROWID;
  CREATE TABLE floors (app TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE history (born INTEGER NOT NULL, head INTEGER NOT NULL, bytes INTEGER NOT NULL, marked_through INTEGER NOT NULL);)";

int64_t cost_of(std::string_view text, size_t links) { return static_cast<int64_t>(64 + text.size() + (48 * links)); }

std::vector<TagLink> links_in(std::string_view blob) {
  std::vector<TagLink> links(blob.size() / sizeof(TagLink));
  std::ranges::copy(std::as_bytes(std::span(blob)).first(links.size() * sizeof(TagLink)),
                    std::as_writable_bytes(std::span(links)).begin());
  return links;
}

}  // namespace

void SqliteHistory::open(Time now) {
  if (!Statement(database_, "SELECT born FROM history")) {
    const std::string sql = cat("BEGIN;", kHistorySchema, "INSERT INTO history VALUES (", seq_at(now), ", ",
                                seq_at(now), ", 0, 0); COMMIT");
    if (sqlite3_exec(database_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
      sqlite3_exec(database_, "ROLLBACK", nullptr, nullptr, nullptr);
      return;
    }
  }
  if (sqlite3_exec(database_, SqliteShares::kTable, nullptr, nullptr, nullptr) != SQLITE_OK) return;
  insert_ = {database_, "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)"};
  entry_ = {database_, "SELECT subject, part, made, text, is_first, event_of FROM entries WHERE seq = ?"};
  oldest_ = {database_, "SELECT seq, made FROM entries ORDER BY seq"};
  delete_ = {database_, "DELETE FROM entries WHERE seq = ?"};
  floor_ = {database_, "SELECT seq FROM floors WHERE app = ?"};
  set_floor_ = {database_,
                "INSERT INTO floors VALUES (?, ?) ON CONFLICT (app) DO UPDATE SET seq = max(seq, excluded.seq)"};
  set_totals_ = {database_, "UPDATE history SET head = ?, bytes = ?, marked_through = ?"};
  load();
}

void SqliteHistory::load() {
  tag_index_.reset();
  shares_.emplace(database_);
  Statement(database_, "SELECT born, head, bytes, marked_through FROM history").first([this](const Statement& row) {
    born_ = row.number(0);
    head_ = row.number(1);
    bytes_ = row.number(2);
    tag_index_.emplace(database_, row.number(3), head_);
  });
  const auto replay = [this](const Statement& row) {
    const std::vector<TagLink> made = links_in(row.text(0));
    shares_->count(row.number(2), made, cost_of(row.text(3), made.size()));
    for (const TagLink& link : made) tag_index_->add(link);
    for (const TagLink& link : links_in(row.text(1))) tag_index_->forget(link);
    return true;
  };
  if (tag_index_ && !Statement(database_, "SELECT made, removed, seq, text FROM entries WHERE seq > ? ORDER BY seq")
                         .with(tag_index_->written_through())
                         .each(replay)) {
    tag_index_.reset();
  }
}

bool SqliteHistory::before_commit() {
  if (!is_dirty_) return true;
  const Seq written_before = tag_index_->written_through();
  if (!tag_index_->write_some(head_)) return false;
  // load() counts again only the entries whose links are unwritten.
  const bool saves_shares = shares_->must_be_saved() || tag_index_->written_through() != written_before;
  return (!saves_shares || shares_->save(head_)) &&
         set_totals_.with(head_, bytes_, tag_index_->written_through()).run();
}

void SqliteHistory::rolled_back() {
  if (std::exchange(is_dirty_, false)) load();
}

std::optional<SqliteHistory::EntryGroup> SqliteHistory::group_for(const Entry& entry, int64_t subject) const {
  // One that has just begun is all in memory, which spares a page of the index.
  if (auto recent = group_of(tag_index_->newest_of(subject), entry); recent && recent->is_whole) return recent;
  const auto parts = parts_of(subject);
  return parts ? group_of(*parts, entry) : std::nullopt;
}

std::optional<SqliteHistory::EntryGroup> SqliteHistory::group_of(const std::vector<Seq>& parts,
                                                                 const Entry& entry) const {
  EntryGroup group{.rules_it_out = parts.size() >= kMaxParts && entry.tags.empty()};
  for (const Seq part : parts) {
    group.first = std::min(group.first, part);
    const auto take = [&](const Statement& row) {
      group.rules_it_out |= row.text(1) == entry.part || row.text(1) == entry.unless;
      group.is_whole |= row.number(4) != 0;
      const std::vector<TagLink> made = links_in(row.text(2));
      group.links.insert(group.links.end(), made.begin(), made.end());
    };
    if (!entry_.with(part).first(take)) return std::nullopt;
  }
  std::ranges::sort(group.links);
  return group;
}

bool SqliteHistory::append(const Entry& entry, Time now) {
  if (!is_open()) return false;
  const auto subject = entry.subject.empty() ? std::nullopt : std::optional(number_of_tag(entry.app, entry.subject));
  const auto group = subject ? group_for(entry, *subject) : EntryGroup();
  if (!group || group->rules_it_out) return group.has_value();

  const Seq seq = std::max(seq_at(now), head_ + 1);
  const Seq first = std::min(group->first, seq);
  StoredEntry stored{.seq = seq,
                     .app = entry.app,
                     .subject = subject,
                     .is_first = first == seq,
                     .part = entry.part,
                     .event_of = entry.is_event ? entry.app : std::string_view(),
                     .text = entry.text};
  stored.made.reserve(3 + entry.tags.size());
  if (entry.is_event) stored.made.push_back({number_of_tag(entry.app, kEventTag), seq});
  if (subject) stored.made.push_back({*subject, seq});
  for (const std::string& tag : entry.tags) {
    if (const TagLink link{number_of_tag(entry.app, tag), first}; !std::ranges::binary_search(group->links, link)) {
      stored.made.push_back(link);
    }
  }
  if (!entry.untag.empty()) stored.removed.push_back({number_of_tag(entry.app, entry.untag), first});
  return insert(std::move(stored));
}

bool SqliteHistory::insert(StoredEntry entry) {
  is_dirty_ = true;
  head_ = entry.seq;
  if (!entry.app.empty()) entry.made.insert(entry.made.begin(), {shares_->tag_for(entry.app), entry.seq});
  for (const TagLink& link : entry.made) tag_index_->add(link);
  const int64_t cost = cost_of(entry.text, entry.made.size());
  bytes_ += cost;
  shares_->count(entry.seq, entry.made, cost);
  return std::ranges::all_of(entry.removed, [this](const TagLink& link) { return tag_index_->remove(link); }) &&
         insert_
             .with(entry.seq, entry.subject, int64_t{entry.is_first ? 1 : 0}, entry.part, entry.event_of,
                   std::as_bytes(std::span(entry.made)), std::as_bytes(std::span(entry.removed)), entry.text)
             .run();
}

bool SqliteHistory::set_bounds(const HistoryBounds& bounds) {
  is_dirty_ = true;
  born_ = bounds.born;
  head_ = bounds.head;
  const auto set_floor = [this](const auto& floor) { return set_floor_.with(floor.first, floor.second).run(); };
  return Statement(database_, "UPDATE history SET born = ?").with(born_).run() &&
         std::ranges::all_of(bounds.floors, set_floor);
}

std::optional<HistoryBounds> SqliteHistory::bounds_in(sqlite3* database) {
  const auto born = Statement(database, "SELECT born FROM history").first_number();
  if (!born) return std::nullopt;
  HistoryBounds bounds{*born, Statement(database, "SELECT head FROM history").first_number().value_or(*born)};
  Statement(database, "SELECT app, seq FROM floors").each([&](const Statement& row) {
    bounds.floors.emplace(row.text(0), row.number(1));
    return true;
  });
  return bounds;
}

bool SqliteHistory::each_entry(sqlite3* database, const std::function<bool(const StoredEntry&)>& take) {
  const SqliteShares shares(database);
  const Statement rows(database, "SELECT seq, subject, part, event_of, made, removed, text FROM entries ORDER BY seq");
  return rows.each([&](const Statement& row) {
    StoredEntry entry{.seq = row.number(0),
                      .subject = row.is_null(1) ? std::nullopt : std::optional(row.number(1)),
                      .part = row.text(2),
                      .event_of = row.text(3),
                      .made = links_in(row.text(4)),
                      .removed = links_in(row.text(5)),
                      .text = row.text(6)};
    entry.app = shares.app_of(entry.made);
    if (!entry.app.empty()) entry.made.erase(entry.made.begin());
    return take(entry);
  });
}

bool SqliteHistory::is_over(const Retention& retention, Time now) const {
  return is_open() && (std::cmp_greater(bytes_, retention.bytes) ||
                       oldest_.first_number().value_or(kLastSeq) < seq_at(now - retention.age));
}

bool SqliteHistory::trim(const Retention& retention, Time now, size_t most_pages) {
  is_dirty_ = true;
  for (size_t pages = 0; pages < most_pages && is_over(retention, now);) {
    const std::optional<Seq> seq = next_to_go(retention, now);
    const std::optional<size_t> touched = seq ? drop(*seq) : std::nullopt;
    if (!touched) return false;
    pages += *touched;
  }
  return true;
}

std::optional<Seq> SqliteHistory::next_to_go(const Retention& retention, Time now) {
  std::optional<Seq> oldest;
  bool has_app = false;
  oldest_.first([&](const Statement& row) {
    oldest = row.number(0);
    has_app = !shares_->app_of(links_in(row.text(1))).empty();
  });
  const std::optional<int64_t> largest = shares_->tag_of_largest();
  if (!oldest || !has_app || !largest || *oldest < seq_at(now - retention.age)) return oldest;
  const auto own = tag_index_->find(*largest, 0, kLastSeq, 1, false);
  if (!own) return std::nullopt;
  if (!own->empty()) return own->front();
  shares_->clear(*largest);  // Its sum is of entries that went without it.
  return oldest;
}

std::optional<size_t> SqliteHistory::drop(Seq seq) {
  std::vector<TagLink> made;
  std::string event_of;
  int64_t cost = 0;
  const bool was_read = entry_.with(seq).first([&](const Statement& row) {
    made = links_in(row.text(2));
    cost = cost_of(row.text(3), made.size());
    event_of = row.text(5);
  });
  if (!was_read || cost == 0) return std::nullopt;
  bytes_ -= cost;
  shares_->discount(made, cost);
  const bool is_dropped = std::ranges::all_of(made, [this](const TagLink& link) { return tag_index_->remove(link); }) &&
                          (event_of.empty() || set_floor_.with(event_of, seq).run()) && delete_.with(seq).run();
  return is_dropped ? std::optional(1 + made.size()) : std::nullopt;  // Each link may be on a page of its own.
}

bool SqliteHistory::add_texts(ScanRow& scan_row, bool of_group) const {
  std::optional<int64_t> subject;
  const auto take = [&](const Statement& row) {
    subject = row.number(0);
    scan_row.texts.emplace_back(row.text(3));
  };
  if (!entry_.with(scan_row.seq).first(take)) return false;
  if (!of_group || !subject) return true;
  const auto parts = parts_of(*subject);
  return parts &&
         std::ranges::all_of(*parts, [&](Seq part) { return part <= scan_row.seq || entry_.with(part).first(take); });
}

Result<ScanResult> SqliteHistory::scan(const Scan& scan) const {
  const Error unreadable{"the history cannot be read; try again", "store_unavailable"};
  const auto linked = tag_index_ ? tag_index_->find(number_of_tag(scan.app, scan.tag), scan.after, scan.before,
                                                    scan.limit + 1, scan.of_groups)
                                 : std::nullopt;
  if (!linked) return unreadable;
  ScanResult scan_result{.floor = floor_.with(scan.app).first_number().value_or(born_), .head = head_};
  size_t bytes = 0;
  for (const Seq seq : *linked) {
    scan_result.has_more = scan_result.found.size() == scan.limit || bytes >= scan.enough_bytes;
    if (scan_result.has_more) break;
    if (!add_texts(scan_result.found.emplace_back(ScanRow{seq}), scan.of_groups)) return unreadable;
    for (const std::string& text : scan_result.found.back().texts) bytes += text.size();
  }
  return scan_result;
}

}  // namespace fleet::store
