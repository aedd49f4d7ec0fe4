#include "service/store/sqlite_store.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <span>
#include <unordered_map>

#include "io/log.h"
#include "net/sha256.h"
#include "service/store/disk_budget.h"
#include "service/store/sqlite_file.h"
#include "service/store/sqlite_history.h"

namespace fleet::store {

namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kMostTrimmedPages = 1000;  // In one turn of the loop.
constexpr size_t kMostCallsAwaitingLoad = 100;

class SqliteStore final : public Store {
 public:
  SqliteStore(io::Loop& loop, std::string instance, SqliteFile file, std::function<void(const Error&)> unreadable)
      : Store(loop, std::move(instance)), loop_(loop), unreadable_(std::move(unreadable)), file_(std::move(file)) {
    on_available([this] {
      if (upkeep_.armed()) return;
      upkeep_.every(1s, [this] { keep_up(); });
      loop_.post([this] {
        for (const auto& synced : std::exchange(awaiting_load_, {})) synced(available());
      });
    });
  }

  Result<> set_up() {
    // A store that exists is not written to here, and the files beside it are kept, so that it opens on a full disk.
    // Zeroing what is deleted would take as much room in the log as the rows had.
    int keeps_files = 1;
    sqlite3_file_control(file_.handle(), "main", SQLITE_FCNTL_PERSIST_WAL, &keeps_files);
    if (!file_.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST")) {
      return file_.problem();
    }
    sqlite3_busy_timeout(file_.handle(), 0);  // The loop must never wait for a backup.
    history_.open(now());
    // Commits are lost only with the machine's memory, or by going back to a copy, which comes with another log.
    const auto boot = io::read_file("/proc/sys/kernel/random/boot_id");
    era_ = net::sha256_hex(cat(boot ? *boot : instance(), file_.copy_id(), file_.log_id())).substr(0, 16);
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
    loop_.post([this, scan, done = std::move(done)] { done(history_.scan(scan)); });
  }
  size_t max_bytes() const override { return std::min(kMaxBytes, budget_.record_bytes()); }
  const std::string& era() const override { return era_; }

 private:
  struct Queued {
    Transaction transaction;
    Done done;
    std::optional<Changes> changes;  // Nothing after a conflict.
  };

  // Answers whether there are more.
  bool read_rows() {
    const int64_t after = last_revision_;
    const auto take = [this](const Statement& row) {
      last_revision_ = row.number(0);
      const Time expires_at = SqliteFile::expiry_in(row);
      if (expires_at <= now()) {
        expired_rows_.push_back(last_revision_);
      } else {
        loaded_.put(Row::make(row.text(1), row.text(2), last_revision_, expires_at));
      }
      return true;
    };
    if (!file_.records_after(after, 1000).each(take)) {
      unreadable_(file_.problem());
      return false;
    }
    if (last_revision_ == after) finish_loading(std::exchange(loaded_, {}));
    return last_revision_ != after;
  }

  void keep_up() {
    if (!history_.is_open()) history_.open(now());  // Its disk was full.
    measure_disk();
    purge();
  }

  Retention affordable() const { return {retention().age, std::min(retention().bytes, budget_.history_bytes())}; }

  void measure_disk() {
    const std::string path = file_.path();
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
    file_.execute(cat("PRAGMA max_page_count = ", (budget_.file_bytes / kPageBytes) + 1,
                      "; PRAGMA wal_autocheckpoint = ", budget_.log_bytes / kPageBytes,
                      "; PRAGMA journal_size_limit = ", 2 * budget_.log_bytes));
  }

  void expired(int64_t revision) override { expired_rows_.push_back(revision); }

  // What has run out goes a little at a time, in transactions of its own, which still fit when others no longer do.
  void purge() {
    const size_t pages = budget_.transaction_bytes() / kPageBytes;
    const size_t count = std::min(expired_rows_.size(), pages);
    const bool trims = history_.is_over(affordable(), now());
    const auto deletions = [&] {
      return remove(std::span(expired_rows_).last(count)) &&
             (!trims || history_.trim(affordable(), now(), std::min(pages, kMostTrimmedPages)));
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
        bytes += entry.text.size() + (2 * (2 + entry.tags.size()) * kPageBytes);  // For the links that it sets off.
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
      const Outcome if_written = queued.changes ? Outcome::committed : Outcome::conflict;
      if (queued.done) queued.done(written ? if_written : Outcome::unavailable);
    }
  }

  bool write(const Queued& queued) {
    if (!queued.changes) return true;
    for (size_t i = 0; const auto& [key, record] : *queued.changes) {
      const auto expires_at = SqliteFile::column_for(record.expires_at);
      const bool is_kept = queued.transaction.writes[i++].outlives_writer;
      if (is_kept && !insert_.with(record.revision, key, record.value, expires_at).run()) return false;
    }
    return std::ranges::all_of(queued.transaction.entries,
                               [this](const Entry& entry) { return history_.append(entry, now()); });
  }

  bool remove(std::span<const int64_t> revisions) const {
    return std::ranges::all_of(revisions,
                               [this](int64_t revision) { return revision == 0 || delete_.with(revision).run(); });
  }

  bool transact(const std::function<bool()>& writes) {
    if (file_.has_moved()) {
      if (available()) log::error(file_.path(), " has been moved or deleted, so nothing is written until it is back");
      set_available(false);
      return false;
    }
    // Leases are not stored, so they would prove nothing of a disk that has failed: this write does.
    const bool has_begun = begin_.run() && (available() || file_.execute(cat("PRAGMA user_version = ", kFormat)));
    if (has_begun && writes() && history_.before_commit() && commit_.run()) {
      history_.committed();
      return true;
    }
    if (available()) log::error("cannot write to the store: ", sqlite3_errmsg(file_.handle()));
    file_.execute("ROLLBACK");
    history_.rolled_back();
    // If the disk is full, the log's room may be what the next write needs.
    file_.execute("PRAGMA wal_checkpoint(TRUNCATE)");
    return false;
  }

  io::Loop& loop_;
  std::function<void(const Error&)> unreadable_;
  std::vector<std::function<void(bool)>> awaiting_load_;
  SqliteFile file_;
  std::string era_;
  Statement insert_ = file_.record_inserter();
  Statement delete_ = file_.prepare("DELETE FROM records WHERE revision = ?");
  Statement begin_ = file_.prepare("BEGIN");
  Statement commit_ = file_.prepare("COMMIT");
  SqliteHistory history_{file_.handle()};
  Records loaded_;
  int64_t last_revision_ = 0;
  std::deque<Queued> queue_;
  std::vector<int64_t> expired_rows_;
  DiskBudget budget_{4 * kMaxBytes, kMaxBytes};
  Timer upkeep_{loop_};
  Timer purging_{loop_};
};

}  // namespace

Result<std::unique_ptr<Store>> open_sqlite(io::Loop& loop, std::string instance, const std::string& path,
                                           std::function<void(const Error&)> unreadable) {
  const auto blame = [path](const Error& error) {
    return Error{cat("cannot use the store ", path, ": ", error.message), error.code};
  };
  auto file = SqliteFile::own(path);
  if (!file) return blame(file.error());
  auto store =
      std::make_unique<SqliteStore>(loop, std::move(instance), std::move(*file),
                                    [blame, tell = std::move(unreadable)](const Error& error) { tell(blame(error)); });
  if (const Result<> ready = store->set_up(); !ready) return blame(ready.error());
  return std::unique_ptr<Store>(std::move(store));
}

}  // namespace fleet::store
