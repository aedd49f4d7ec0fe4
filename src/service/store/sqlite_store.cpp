#include "service/store/sqlite_store.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <span>
#include <unordered_map>

#include "io/log.h"
#include "service/store/disk_budget.h"
#include "service/store/sqlite_history.h"

namespace fleet::store {

namespace {

constexpr int kApplicationId = 0x466C7444;  // "FltD"

constexpr size_t kPageBytes = 4096;
constexpr size_t kMostTrimmedPages = 1000;  // In one turn of the loop.
constexpr size_t kMostCallsAwaitingLoad = 100;
// A row's key is its revision, so new rows go at the end and many commits share a page. Our copy finds them.
constexpr auto kSchema =
    "CREATE TABLE records (revision INTEGER PRIMARY KEY, key TEXT NOT NULL, value TEXT NOT NULL, expires_at INTEGER)";

using Database = std::unique_ptr<sqlite3, decltype([](sqlite3* database) { sqlite3_close_v2(database); })>;

class SqliteStore final : public Store {
 public:
  SqliteStore(io::Loop& loop, std::string instance, std::function<void(const Error&)> unreadable)
      : Store(loop, std::move(instance)), loop_(loop), unreadable_(std::move(unreadable)), upkeep_(loop) {
    on_available([this] {
      if (upkeep_.armed()) return;
      upkeep_.every(1s, [this] { keep_up(); });
      loop_.post([this] {
        for (const auto& synced : std::exchange(awaiting_load_, {})) synced(available());
      });
    });
  }

  Result<> take_file(const std::string& path) {
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);  // Its count takes a lock for each allocation.
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &opened,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
    database_.reset(opened);
    if (status != SQLITE_OK || !execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")) {
      if (sqlite3_errcode(opened) == SQLITE_BUSY) {
        return Error{"another program has it open; instances that share a fleet need redis://"};
      }
      return Error{problem(), sqlite3_errcode(opened) == SQLITE_NOTADB ? "usage" : ""};
    }
    if (number("SELECT count(*) FROM sqlite_schema") == 0) {
      execute(cat(kSchema, "; PRAGMA application_id = ", kApplicationId, "; PRAGMA user_version = ", kFormat));
    } else if (number("PRAGMA application_id") != kApplicationId) {
      return Error{"it is some other program's database", "usage"};
    } else if (number("PRAGMA user_version") > kFormat) {
      return Error{"it was written by a later version of fleet-discovery", "usage"};
    }
    // A store that exists is not written to here, so that it opens on a full disk. Zeroing what is deleted would take
    // as much room in the log as the rows had.
    if (!execute("COMMIT; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST")) {
      return Error{problem()};
    }
    history_.emplace(opened).open(now());
    insert_ = prepare("INSERT INTO records VALUES (?, ?, ?, ?)");
    delete_ = prepare("DELETE FROM records WHERE revision = ?");
    begin_ = prepare("BEGIN");
    commit_ = prepare("COMMIT");
    return {};
  }

  void open() override {
    measure_disk();
    begin_loading();
    loading().run([this] { return read_rows(); });
  }

  void commit(Transaction transaction, Done done) override {
    if (is_loading()) {
      if (done) loop_.post([done = std::move(done)] { done(Outcome::unavailable); });
      return;
    }
    if (queue_.empty()) loop_.post([this] { flush(); });
    if (!keeps_history()) transaction.entries.clear();
    queue_.push_back({std::move(transaction), std::move(done)});
  }

  // Most stores load in a moment, and a caller who comes in it should not have to know.
  void sync(std::function<void(bool)> done) override {
    if (!is_loading() || awaiting_load_.size() >= kMostCallsAwaitingLoad) return done(available());
    awaiting_load_.push_back(std::move(done));
  }

  void send(const std::string& /*instance*/, std::string /*message*/) override {}  // There is no other.
  void scan(const Scan& scan, Scanned done) override {
    loop_.post([this, scan, done = std::move(done)] { done(history_->scan(scan)); });
  }
  size_t max_bytes() const override { return std::min(kMaxBytes, budget_.record_bytes()); }

 private:
  struct Queued {
    Transaction transaction;
    Done done;
    std::optional<Changes> changes;  // Nothing after a conflict.
  };

  std::string problem() const { return sqlite3_errmsg(database_.get()); }
  bool execute(const std::string& sql) const {
    return sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK;
  }

  Statement prepare(const char* sql) const { return {database_.get(), sql}; }
  int64_t number(const char* sql) const { return prepare(sql).first_number().value_or(-1); }

  // Answers whether there are more.
  bool read_rows() {
    const int64_t after = last_revision_;
    const auto take = [this](const Statement& row) {
      last_revision_ = row.number(0);
      const Time expires_at = row.is_null(3) ? kNever : Time(Millis(row.number(3)));
      if (expires_at <= now()) {
        expired_rows_.push_back(last_revision_);
      } else {
        loaded_.put(Row::make(row.text(1), row.text(2), last_revision_, expires_at));
      }
      return true;
    };
    const Statement rows =
        prepare("SELECT revision, key, value, expires_at FROM records WHERE revision > ? ORDER BY revision LIMIT 1000");
    if (!rows.with(after).each(take)) {
      unreadable_({problem()});
      return false;
    }
    if (last_revision_ == after) finish_loading(std::exchange(loaded_, {}));
    return last_revision_ != after;
  }

  void keep_up() {
    if (!history_->is_open()) history_->open(now());  // Its disk was full.
    measure_disk();
    purge();
  }

  Retention affordable() const { return {retention().age, std::min(retention().bytes, budget_.history_bytes())}; }

  void measure_disk() {
    const std::string path = sqlite3_db_filename(database_.get(), "main");
    std::error_code error;
    const size_t free = std::filesystem::space(path, error).available;
    if (error) return;  // It is in memory.
    const auto size_of = [&](const std::string& file) {
      const size_t size = std::filesystem::file_size(file, error);
      return error ? 0 : size;
    };
    const size_t beside_file = free + size_of(path + "-wal");
    budget_ =
        DiskBudget(std::min(beside_file + size_of(path), (4 * kMaxBytes) + (16 * retention().bytes)), beside_file);
    execute(cat("PRAGMA max_page_count = ", (budget_.file_bytes / kPageBytes) + 1, "; PRAGMA wal_autocheckpoint = ",
                budget_.log_bytes / kPageBytes, "; PRAGMA journal_size_limit = ", 2 * budget_.log_bytes));
  }

  void expired(int64_t revision) override { expired_rows_.push_back(revision); }

  // What has run out goes a little at a time, in transactions of its own, which still fit when others no longer do.
  void purge() {
    const size_t pages = budget_.transaction_bytes() / kPageBytes;
    const size_t count = std::min(expired_rows_.size(), pages);
    const bool trims = history_->is_over(affordable(), now());
    const auto deletions = [&] {
      return remove(std::span(expired_rows_).last(count)) &&
             (!trims || history_->trim(affordable(), now(), std::min(pages, kMostTrimmedPages)));
    };
    if ((count == 0 && !trims) || !transact(deletions)) return;
    expired_rows_.resize(expired_rows_.size() - count);
    if (expired_rows_.empty()) expired_rows_.shrink_to_fit();
    purging_.after(0ms, [this] { purge(); });
  }

  std::vector<Queued> take_batch() {
    std::vector<Queued> batch;
    for (size_t bytes = 0; !queue_.empty() && bytes < budget_.transaction_bytes(); queue_.pop_front()) {
      for (const Transaction::Write& write : queue_.front().transaction.writes) {
        bytes += write.value.size() + write.key.size();
      }
      for (const Entry& entry : queue_.front().transaction.entries) {
        bytes += entry.text.size() + (2 * (2 + entry.tags.size()) * kPageBytes);  // For the marks that it sets off.
      }
      batch.push_back(std::move(queue_.front()));
    }
    if (!queue_.empty()) loop_.post([this] { flush(); });
    return batch;
  }

  // What one turn of the loop has queued goes in one transaction of SQLite's, as far as the log has room for it.
  void flush() {
    std::vector<Queued> batch = take_batch();
    std::unordered_map<std::string, int64_t> newest;
    const auto current = [&](const std::string& key) { return newest.contains(key) ? newest[key] : revision_of(key); };
    std::vector<int64_t> dead;
    for (Queued& queued : batch) {
      const auto holds = [&](const auto& expected) { return current(expected.first) == expected.second; };
      if (!std::ranges::all_of(queued.transaction.expected, holds)) continue;
      queued.changes.emplace();
      for (Transaction::Write& write : queued.transaction.writes) {
        dead.push_back(current(write.key));
        newest[write.key] = ++last_revision_;
        queued.changes->emplace_back(std::move(write.key),
                                     Record{std::move(write.value), last_revision_, expiry_after(write.ttl)});
      }
    }

    const auto is_written = [this](const Queued& queued) { return write(queued); };
    const bool written = transact([&] { return std::ranges::all_of(batch, is_written) && remove(dead); });
    set_available(written);
    for (Queued& queued : batch) {
      if (written && queued.changes) {
        apply(*queued.changes, true);
        for (const Entry& entry : queued.transaction.entries) announce_event(entry.app);
      }
      if (queued.done) {
        queued.done(!written ? Outcome::unavailable : queued.changes ? Outcome::committed : Outcome::conflict);
      }
    }
  }

  bool write(const Queued& queued) {
    if (!queued.changes) return true;
    for (size_t i = 0; const auto& [key, record] : *queued.changes) {
      const auto expires_at = record.expires_at == kNever ? std::nullopt : std::optional(epoch_ms(record.expires_at));
      const bool is_kept = queued.transaction.writes[i++].outlives_writer;
      if (is_kept && !insert_.with(record.revision, key, record.value, expires_at).run()) return false;
    }
    return std::ranges::all_of(queued.transaction.entries,
                               [this](const Entry& entry) { return history_->append(entry, now()); });
  }

  bool remove(std::span<const int64_t> revisions) const {
    return std::ranges::all_of(revisions,
                               [this](int64_t revision) { return revision == 0 || delete_.with(revision).run(); });
  }

  bool transact(const std::function<bool()>& writes) {
    // Leases are not stored, so they would prove nothing of a disk that has failed: this write does.
    const bool has_begun = begin_.run() && (available() || execute(cat("PRAGMA user_version = ", kFormat)));
    if (has_begun && writes() && history_->before_commit() && commit_.run()) {
      history_->committed();
      return true;
    }
    if (available()) log::error("cannot write to the store: ", problem());
    execute("ROLLBACK");
    history_->rolled_back();
    // If the disk is full, the log's room may be what the next write needs.
    execute("PRAGMA wal_checkpoint(TRUNCATE)");
    return false;
  }

  io::Loop& loop_;
  std::function<void(const Error&)> unreadable_;
  std::vector<std::function<void(bool)>> awaiting_load_;
  Database database_;
  Statement insert_;
  Statement delete_;
  Statement begin_;
  Statement commit_;
  std::optional<SqliteHistory> history_;
  Records loaded_;
  int64_t last_revision_ = 0;
  std::deque<Queued> queue_;
  std::vector<int64_t> expired_rows_;
  DiskBudget budget_{4 * kMaxBytes, kMaxBytes};
  Timer upkeep_;
  Timer purging_{loop_};
};

}  // namespace

Result<std::unique_ptr<Store>> open_sqlite(io::Loop& loop, std::string instance, const std::string& path,
                                           std::function<void(const Error&)> unreadable) {
  const auto blame = [path](const Error& error) {
    return Error{cat("cannot use the store ", path, ": ", error.message), error.code};
  };
  auto store = std::make_unique<SqliteStore>(
      loop, std::move(instance), [blame, tell = std::move(unreadable)](const Error& error) { tell(blame(error)); });
  if (const Result<> taken = store->take_file(path); !taken) return blame(taken.error());
  return std::unique_ptr<Store>(std::move(store));
}

}  // namespace fleet::store
