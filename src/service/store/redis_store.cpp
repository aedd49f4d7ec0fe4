#include "service/store/redis_store.h"

#include <deque>

#include "io/log.h"
#include "service/store/redis_script.h"
#include "service/store/redis_server_info.h"
#include "service/store/shared_store.h"

namespace fleet::store {
namespace {

constexpr size_t kMaxAwaited = 200'000;

class RedisStore final : public SharedStore {
 public:
  RedisStore(io::Loop& loop, std::string instance, RedisAddress address, std::function<void(const Error&)> unfit)
      : SharedStore(loop, std::move(instance)),
        loop_(loop),
        address_(std::move(address)),
        channel_(channel_of(address_)),
        unfit_(std::move(unfit)) {
    on_available([this] {
      last_problem_.clear();
      log::info("connected to Redis at ", address_.server.str());
      keep_up();
    });
  }

  void open() override {
    sender_ = cat(instance(), "#", ++connections_);
    commands_ = connect(nullptr);
    feed_ = connect([this](const RedisReply& push) {
      if (push.items.size() == 3 && push.items[0].text == "message") hear(push.items[1].text, push.items[2].text);
    });
    expect_progress();
    feed_->send({"SUBSCRIBE", channel_, cat(channel_, ":", instance()), outcome_channel(), events_channel_},
                [this](const RedisReply&) { introduce(); });
  }

  void commit(Transaction transaction, Done done) override {
    if (!available() || awaited_.size() >= kMaxAwaited) {
      if (done) loop_.post([done = std::move(done)] { done(Outcome::unavailable); });
      return;
    }
    RedisCommand command =
        script({"commit", era(), channel_, sender_, cat(transaction.expected.size()), cat(transaction.writes.size())});
    for (auto& [key, revision] : transaction.expected) command.insert(command.end(), {std::move(key), cat(revision)});
    for (Transaction::Write& write : transaction.writes) {
      command.push_back(std::move(write.key));
      command.push_back(std::move(write.value));
      command.push_back(cat(write.ttl.count()));
    }
    if (!keeps_history()) transaction.entries.clear();
    for (Entry& entry : transaction.entries) add_arguments(std::move(entry), command);
    request(command, std::move(done));
  }

  void scan(const Scan& scan, Scanned done) override {
    if (!available()) return loop_.post([done = std::move(done)] { done(unavailable()); });
    RedisCommand command = script({"find", era()});
    add_arguments(scan, command);
    scans_.push_back(std::move(done));
    commands_->send(command, [this](const RedisReply& reply) { answer_scan(read_scan_result(reply)); });
  }

  void sync(std::function<void(bool)> done) override {
    if (!available() || awaited_.size() >= kMaxAwaited) return done(false);
    barrier([done = std::move(done)](Outcome outcome) { done(outcome == Outcome::committed); });
  }

  void send(const std::string& instance, std::string message) override {
    if (available()) commands_->send({"PUBLISH", cat(channel_, ":", instance), std::move(message)});
  }

  // Redis needs more for a record than its bytes, and the history takes a quarter.
  size_t max_bytes() const override {
    return info_.max_memory > 0 ? std::min(kMaxBytes, info_.max_memory / 2) : kMaxBytes;
  }

  std::vector<std::string> warnings() const override { return warnings_; }

 private:
  bool is_out_of_memory() const override { return info_.is_nearly_full(); }

  std::string outcome_channel() const { return cat(channel_, ":", sender_); }

  void answer_scan(const Result<ScanResult>& scan_result) {
    const Scanned done = std::move(scans_.front());
    scans_.pop_front();
    done(scan_result);
  }

  void keep_up() {
    if (available()) check_for_evictions([this] { trim(); });
  }

  void trim() {
    const size_t bytes = info_.history_bytes(retention().bytes);
    commands_->send(script({"trim", era(), cat(retention().age.count()), cat(bytes)}), [this](const RedisReply& more) {
      if (more.number() == 1) return trim();
      upkeep_.after(1s, [this] { keep_up(); });
    });
  }

  // To exit over a policy that changes under us would throw away the copy that can mend its harm. So we go on, and
  // treat each eviction as a loss of data: greet begins a new epoch, in which the keys are put back.
  void check_for_evictions(Task if_none) {
    commands_->send({"INFO"}, [this, if_none = std::move(if_none)](const RedisReply& reply) {
      const int64_t evicted_before = info_.evicted_keys;
      take_info(reply);
      if (info_.evicted_keys > evicted_before) return lose("it has evicted keys: set maxmemory-policy to noeviction");
      if (info_.evicted_keys < evicted_before) return lose("its count of evicted keys was reset, which may hide more");
      if_none();
    });
  }

  void take_info(const RedisReply& reply) {
    info_ = RedisServerInfo::parse(reply.text);
    if (!has_copy()) return;  // It may yet be refused, with a message of its own.
    std::vector<std::string> warnings;
    if (const Result<> safe = info_.check_eviction(); !safe) {
      warnings.push_back(cat("No instance can start on this Redis, because ", safe.error().message, "."));
    }
    if (!info_.is_durable) {
      warnings.emplace_back(
          "Redis has neither an append-only file nor a replica, so a restart loses the history and undelivered "
          "webhooks.");
    }
    for (const std::string& warning : warnings) {
      if (std::ranges::count(warnings_, warning) == 0) log::warn(warning);
    }
    warnings_ = std::move(warnings);
  }

  RedisCommand script(const RedisCommand& arguments) const { return script_call(script_, arguments); }

  std::unique_ptr<RedisConnection> connect(RedisConnection::Replied pushed) {
    return std::make_unique<RedisConnection>(loop_, address_, std::move(pushed),
                                             [this](const std::string& problem) { lose(problem); });
  }

  void expect_progress() {
    watchdog_.after(kTimeout, [this] { lose("it does not answer"); });
  }

  void request(const RedisCommand& command, Done done) {
    if (awaited_.empty()) expect_progress();
    awaited_.push_back(std::move(done));
    commands_->send(command);
  }

  void barrier(Done done) { request({"PUBLISH", outcome_channel(), "synced"}, std::move(done)); }

  void answer(Outcome outcome) {
    if (awaited_.empty()) return;
    const Done done = std::move(awaited_.front());
    awaited_.pop_front();
    watchdog_.cancel();
    if (!awaited_.empty()) expect_progress();
    if (done) done(outcome);
  }

  void lose(const std::string& problem) {
    if (std::exchange(last_problem_, problem) != problem) {
      log::error("Redis at ", address_.server.str(), " is unavailable: ", problem);
    }
    commands_.reset();
    feed_.reset();
    heard_while_loading_.reset();
    loaded_ = {};
    disconnected();
    while (!awaited_.empty()) answer(Outcome::unavailable);
    while (!scans_.empty()) answer_scan(unavailable());
    watchdog_.cancel();
    upkeep_.cancel();
    redial_.after(kRedialDelay, [this] { open(); });
  }

  void hear(const std::string& channel, std::string_view text) {
    if (channel == outcome_channel()) return answer(text == "synced" ? Outcome::committed : Outcome::conflict);
    if (channel == events_channel_) return announce_event(std::string(text));
    if (channel != channel_) {
      if (available()) deliver(text);
      return;
    }
    if (!follows_changes() && !heard_while_loading_) return;  // The scan will find it.
    auto [sender, changes] = read_published(text, now());
    const bool by_us = sender == sender_;
    if (heard_while_loading_) {
      std::ranges::move(changes, std::back_inserter(*heard_while_loading_));
      return;
    }
    apply(changes, by_us);
    if (by_us) answer(Outcome::committed);
  }

  // From here on: the steps from a new connection to being available.

  void introduce() {
    commands_->send({"SCRIPT", "LOAD", redis_script()}, [this](const RedisReply& hash) {
      script_ = hash.text;
      connected();
    });
  }

  void greet(std::function<void(const Epoch&)> done) override {
    expect_progress();
    commands_->send({"INFO"}, [this, done](const RedisReply& info) {
      take_info(info);
      if (const Result<> safe = info_.check_eviction(); !safe && !has_copy()) return refuse(safe.error());
      const bool may_create = info_.is_durable || address_.may_lose_data || has_copy();
      commands_->send(script({"greet", info_.run_id, cat(kFormat), cat(info_.evicted_keys), may_create ? "1" : "0"}),
                      [this, done](const RedisReply& reply) { take_greeting(reply.items, done); });
    });
  }

  void take_greeting(const std::vector<RedisReply>& fields, const std::function<void(const Epoch&)>& done) {
    if (fields.empty()) return refuse(redis_may_lose_data());
    if (fields.size() != 6 || fields[0].number() > kFormat) {
      return lose("its data was written by a later version of fleet-discovery");
    }
    watchdog_.cancel();
    done({.id = fields[1].text,
          .age = Millis(fields[2].number()),
          .since_restore = Millis(fields[3].number()),
          .span = {fields[4].number(), fields[5].number()}});
  }

  void refuse(const Error& reason) {
    watchdog_.cancel();
    unfit_({cat("cannot use Redis at ", address_.server.str(), ": ", reason.message), reason.code});
  }

  void waits(Millis time) override {
    log::info("Redis is new or has restarted: waiting ", whole_seconds(time),
              " s for other instances to put back what they hold");
  }

  // Once our feed has caught up too, or Redis would drop it for what piles up there.
  void then(Task done) {
    barrier([done = std::move(done)](Outcome outcome) {
      if (outcome == Outcome::committed) done();
    });
  }

  void put_back(const std::string& epoch, Changes records, Task done) override {
    RedisCommand command = script({"restore", epoch, channel_});
    add_arguments(std::move(records), now(), command);
    expect_progress();
    commands_->send(command, [this, done](const RedisReply&) { then(done); });
  }

  // A scan is no snapshot, but with all that changed meanwhile laid over it, it is one.
  void load(const std::string& epoch, std::optional<Span> restored, std::function<void(Records)> done) override {
    heard_while_loading_.emplace();
    load_page(epoch, restored, "0", [this, done] {
      for (const auto& [key, record] : std::exchange(heard_while_loading_, std::nullopt).value_or(Changes())) {
        loaded_.put(Row::make(key, record.value, record.revision, record.expires_at));
      }
      done(std::exchange(loaded_, {}));
    });
  }

  void load_page(const std::string& epoch, std::optional<Span> restored, const std::string& cursor, const Task& done) {
    RedisCommand command = script({"scan", epoch, cursor});
    if (restored) command.insert(command.end(), {cat(restored->since), cat(restored->through)});
    expect_progress();
    commands_->send(command, [this, epoch, restored, done](const RedisReply& page) {
      const std::string next = read_page(page, now(), loaded_);
      if (next != "0") return load_page(epoch, restored, next, done);
      check_for_evictions([this, done] { then(done); });
    });
  }

  io::Loop& loop_;
  const RedisAddress address_;
  const std::string channel_;
  const std::string events_channel_ = channel_ + ":events";
  const std::function<void(const Error&)> unfit_;
  std::unique_ptr<RedisConnection> commands_;
  std::unique_ptr<RedisConnection> feed_;
  int64_t connections_ = 0;
  std::string sender_;  // New for each connection, so that a late outcome is not taken for an awaited one.
  std::string script_;
  RedisServerInfo info_;
  std::vector<std::string> warnings_;
  std::deque<Done> awaited_;  // Outcomes come on the feed, in the order of the requests.
  std::deque<Scanned> scans_;
  Records loaded_;
  std::optional<Changes> heard_while_loading_;
  std::string last_problem_;
  Timer redial_{loop_};
  Timer watchdog_{loop_};
  Timer upkeep_{loop_};
};

}  // namespace

std::unique_ptr<Store> make_redis(io::Loop& loop, std::string instance, RedisAddress address,
                                  std::function<void(const Error&)> unfit) {
  return std::make_unique<RedisStore>(loop, std::move(instance), std::move(address), std::move(unfit));
}

}  // namespace fleet::store
