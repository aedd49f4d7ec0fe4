#pragma once

#include "base/json.h"
#include "base/signal.h"
#include "base/time_slicer.h"
#include "service/store/history.h"
#include "service/store/record_diff.h"

namespace fleet::store {

inline constexpr int kFormat = 1;

struct Key {
  std::string kind;
  std::string app;
  std::string id;

  std::string str() const { return kind + "/" + app + "/" + id; }
  static Key parse(std::string_view text);
  auto operator<=>(const Key&) const = default;
};

struct Record {
  std::string value;  // JSON, or empty for an erasure, which is kept a while so that it outranks older copies.
  int64_t revision = 0;
  Time expires_at = kNever;
};

// Writes that happen together, and only if each expected key still has the revision that was read.
struct Transaction {
  struct Write {
    std::string key;
    std::string value;
    Millis ttl;  // 0 is for ever.
    bool outlives_writer = true;
  };

  Transaction& expect(const Key& key, int64_t revision);
  Transaction& put(const Key& key, const Json& value, Millis ttl = 0ms);
  Transaction& lease(const Key& key, const Json& value, Millis ttl);  // A store need not keep it through a restart.
  Transaction& erase(const Key& key, Millis remembered_for = 600s);
  Transaction& append(Entry entry);

  std::vector<std::pair<std::string, int64_t>> expected;
  std::vector<Write> writes;
  std::vector<Entry> entries;
};

enum class Outcome : uint8_t { committed, conflict, unavailable };  // After the last, it may have happened or not.

inline Error unavailable() { return {"the store is unavailable; try again", "store_unavailable"}; }

// How much of the store one app may fill with new work, in quarters. Each leaves room for the next, and the last for
// other apps. Extras are backups, and what the public asks for.
enum class Share : uint8_t { extras = 1, tickets = 2, grants = 3 };

// Records with compare-and-set, of which each instance of Discovery holds a whole copy. It knows nothing of fleets.
// Changes reach every copy in one order, and no callback comes from inside a call but sync()'s.
class Store {
 public:
  static constexpr size_t kMaxRecords = 2'000'000;
  static constexpr size_t kMaxBytes = size_t{1} << 30;

  using Changes = std::vector<std::pair<std::string, Record>>;
  using Done = std::function<void(Outcome)>;
  using Changed = std::function<void(const Key& key, bool by_us)>;

  Store(Scheduler& scheduler, std::string instance) : scheduler_(scheduler), instance_(std::move(instance)) {}
  virtual ~Store() = default;

  virtual void open() = 0;  // Once everyone who watches has said so.
  // In the order of the calls. By the time `done` runs, our copy holds all that came before.
  virtual void commit(Transaction transaction, Done done) = 0;
  // Calls back once our copy holds all that anyone had committed before this call.
  virtual void sync(std::function<void(bool available)> done) = 0;
  // To another instance, after our earlier commits. It may be lost.
  virtual void send(const std::string& instance, std::string message) = 0;

  // It sees all that anyone had committed before this call.
  virtual void scan(const Scan& scan, Scanned done) = 0;

  void retain(Retention retention) { retention_ = retention; }  // Before open().
  const Retention& retention() const { return retention_; }
  bool keeps_history() const { return retention_.bytes > 0; }
  const std::string& instance() const { return instance_; }
  bool available() const { return available_; }
  bool is_loading() const { return is_loading_; }  // And so not available yet.
  size_t size() const { return records_.usage().records; }
  size_t bytes() const { return records_.usage().bytes; }
  // Whether new work may be taken on. What is under way is always written. The error's code is `rate_limited`.
  Result<> room_for(const std::string& app, Share share) const;
  virtual size_t max_bytes() const { return kMaxBytes; }
  virtual std::vector<std::string> warnings() const { return {}; }  // Whole sentences, for the operator.

  // It changes whenever the store may have lost its latest commits: a record that was written in an earlier era may
  // have been replaced since, by a write of which nothing is left.
  virtual const std::string& era() const = 0;

  std::string_view text(const Key& key) const;  // Until the next change. Empty if there is none.
  bool has(const Key& key) const { return !text(key).empty(); }
  Json get(const Key& key, Json::RawPaths raw = {}) const;  // Null if there is none.
  int64_t revision(const Key& key) const { return revision_of(key.str()); }

  void watch(std::string_view kind, Changed changed) { watchers_.emplace(kind, std::move(changed)); }
  void on_message(std::function<void(std::string_view)> handler) { on_message_ = std::move(handler); }
  void on_available(Task task) { became_available_.connect(std::move(task)); }
  void on_event(std::function<void(const std::string& app)> handler) { event_stored_.connect(std::move(handler)); }

 protected:
  Time now() const { return scheduler_.now(); }
  Time expiry_after(Millis ttl) const { return ttl > 0ms ? now() + ttl : kNever; }
  const Records& records() const { return records_; }
  int64_t revision_of(std::string_view key) const;
  int64_t last_applied_revision() const { return last_applied_revision_; }
  TimeSlicer& loading() { return loading_; }

  void apply(const Changes& changes, bool by_us);  // Watchers hear once all of them are in.
  void begin_loading() { is_loading_ = true; }
  // It is available once watchers have heard of all that differs. Changes are applied meanwhile.
  void finish_loading(Records records);
  bool follows_changes() const { return available_ || is_announcing_load_; }
  void deliver(std::string_view message) const { on_message_(message); }
  void set_available(bool available);
  void announce_event(const std::string& app) const { event_stored_.emit(app); }

  virtual void expired(int64_t /*revision*/) {}
  virtual bool is_out_of_memory() const { return false; }  // Whatever has filled it.

 private:
  void announce(std::string_view key, bool by_us) const;
  bool announce_next();
  void await_expiry();
  void expire_due();

  Scheduler& scheduler_;
  std::string instance_;
  bool available_ = false;
  bool is_loading_ = false;
  bool is_announcing_load_ = false;
  Records records_;
  int64_t last_applied_revision_ = 0;
  RecordDiff unannounced_{records_};
  TimeSlicer loading_{scheduler_};
  Timer expiry_{scheduler_};
  std::multimap<std::string, Changed, std::less<>> watchers_;
  std::function<void(std::string_view)> on_message_;
  Signal<> became_available_;
  Signal<const std::string&> event_stored_;
  Retention retention_;
};

}  // namespace fleet::store
