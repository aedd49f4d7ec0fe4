#include "service/store/redis_store.h"

#include "io/log.h"
#include "service/store/redis_connection.h"
#include "service/store/redis_history.h"
#include "service/store/shared_store.h"

namespace fleet::embedded {
extern const std::map<std::string_view, std::string_view> kScripts;
}

namespace fleet::store {
namespace {

using Command = RedisConnection::Command;

constexpr size_t kMaxAwaited = 200'000;

int64_t number(std::string_view text) { return parse_integer(text).value_or(0); }

// The script publishes fields as "SIZE:BYTES", one after another.
std::string_view take_field(std::string_view& rest) {
  const size_t colon = std::min(rest.find(':'), rest.size() - 1);
  const std::string_view field = rest.substr(colon + 1, static_cast<size_t>(number(rest.substr(0, colon))));
  rest.remove_prefix(colon + 1 + field.size());
  return field;
}

class RedisStore final : public SharedStore {
 public:
  RedisStore(io::Loop& loop, std::string instance, RedisAddress address)
      : SharedStore(loop, std::move(instance)),
        loop_(loop),
        address_(std::move(address)),
        channel_(cat("fleet:", address_.database)),  // Redis shares channels between its databases.
        timer_(loop),
        watchdog_(loop) {
    on_available([this] {
      last_problem_.clear();
      log::info("connected to Redis at ", address_.server.str());
      trim();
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
    Command command =
        call("commit", {epoch(), channel_, sender_, cat(transaction.expected.size()), cat(transaction.writes.size())});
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
    if (!available()) return loop_.post([done = std::move(done)] { done(away()); });
    Command command = call("find", {epoch()});
    add_arguments(scan, command);
    scans_.push_back(std::move(done));
    commands_->send(command, [this](const RedisReply& reply) { answer_scan(read_findings(reply)); });
  }

  void sync(std::function<void(bool)> done) override {
    if (!available() || awaited_.size() >= kMaxAwaited) return done(false);
    barrier([done = std::move(done)](Outcome outcome) { done(outcome == Outcome::committed); });
  }

  void send(const std::string& instance, std::string message) override {
    if (available()) commands_->send({"PUBLISH", cat(channel_, ":", instance), std::move(message)});
  }

 private:
  std::string outcome_channel() const { return cat(channel_, ":", sender_); }

  static Error away() { return {"the store is unavailable; try again", "store_unavailable"}; }

  void answer_scan(const Result<Findings>& findings) {
    const Scanned done = std::move(scans_.front());
    scans_.pop_front();
    done(findings);
  }

  // A Redis that is full refuses allocations too, so the history leaves most of it alone.
  void trim() {
    if (!available()) return;
    const size_t bytes = max_memory_ > 0 ? std::min(retention().bytes, max_memory_ / 4) : retention().bytes;
    commands_->send(call("trim", {epoch(), cat(retention().age.count()), cat(bytes)}), [this](const RedisReply& more) {
      trimming_.after(more.text == "1" ? 0s : 1s, [this] { trim(); });
    });
  }

  Command call(const std::string& function, const Command& arguments) const {
    Command command{"EVALSHA", script_, "0", function};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  }

  std::unique_ptr<RedisConnection> connect(RedisConnection::Replied pushed) {
    auto connection = std::make_unique<RedisConnection>(loop_, address_.server, address_.tls, std::move(pushed),
                                                        [this](const std::string& problem) { lose(problem); });
    if (!address_.password.empty()) {
      connection->send(address_.user.empty() ? Command{"AUTH", address_.password}
                                             : Command{"AUTH", address_.user, address_.password});
    }
    if (address_.database != 0) connection->send({"SELECT", cat(address_.database)});
    return connection;
  }

  void expect_progress() {
    watchdog_.after(kPatience, [this] { lose("it does not answer"); });
  }

  void request(const Command& command, Done done) {
    if (awaited_.empty()) expect_progress();
    awaited_.push_back(std::move(done));
    commands_->send(command);
  }

  void barrier(Done done) { request({"PUBLISH", outcome_channel(), "synced"}, std::move(done)); }

  void answer(Outcome outcome) {
    if (awaited_.empty()) return;
    const Done done = std::move(awaited_.front());
    awaited_.pop_front();
    awaited_.empty() ? watchdog_.cancel() : expect_progress();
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
    while (!scans_.empty()) answer_scan(away());
    watchdog_.cancel();
    timer_.after(kRedialDelay, [this] { open(); });
  }

  void hear(const std::string& channel, std::string_view text) {
    if (channel == outcome_channel()) return answer(text == "synced" ? Outcome::committed : Outcome::conflict);
    if (channel == events_channel_) return announce_event(std::string(text));
    if (channel != channel_) {
      if (available()) deliver(text);
      return;
    }
    if (!follows_changes() && !heard_while_loading_) return;  // The scan will find it.
    const bool by_us = take_field(text) == sender_;
    Changes changes;
    while (!text.empty()) {
      std::string key(take_field(text));
      const int64_t revision = number(take_field(text));
      std::string value(take_field(text));
      changes.emplace_back(std::move(key),
                           Record{std::move(value), revision, expiry_after(Millis(number(take_field(text))))});
    }
    if (heard_while_loading_) {
      std::ranges::move(changes, std::back_inserter(*heard_while_loading_));
      return;
    }
    apply(changes, by_us);
    if (by_us) answer(Outcome::committed);
  }

  // From here on: the steps from a new connection to being available.

  void introduce() {
    commands_->send({"SCRIPT", "LOAD", std::string(embedded::kScripts.at("redis.lua"))},
                    [this](const RedisReply& hash) { script_ = hash.text; });
    commands_->send({"INFO", "memory"}, [this](const RedisReply& info) {
      for (const std::string_view line : split(info.text, '\n')) {
        if (line.starts_with("maxmemory:")) max_memory_ = number(fleet::trim(line.substr(line.find(':') + 1)));
      }
    });
    commands_->send({"INFO", "server"}, [this](const RedisReply& info) {
      run_id_ = info.text.substr(std::min(info.text.find("run_id:"), info.text.size()), 47);
      connected();
    });
  }

  void greet(std::function<void(const Epoch&)> done) override {
    expect_progress();
    commands_->send(call("greet", {run_id_, cat(kFormat)}), [this, done](const RedisReply& reply) {
      const std::vector<RedisReply>& fields = reply.items;
      if (fields.size() != 4 || number(fields[0].text) > kFormat) {
        return lose("its data was written by a later version of fleet-discovery");
      }
      watchdog_.cancel();
      done({fields[1].text, Millis(number(fields[2].text)), Millis(number(fields[3].text))});
    });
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
    Command command = call("restore", {epoch, channel_});
    for (auto& [key, record] : records) {
      const Millis ttl = record.expires_at == kNever ? 0ms : std::max(record.expires_at - now(), 1ms);
      command.insert(command.end(), {std::move(key), cat(record.revision), std::move(record.value), cat(ttl.count())});
    }
    expect_progress();
    commands_->send(command, [this, done](const RedisReply&) { then(done); });
  }

  // A scan is no snapshot, but with all that changed meanwhile laid over it, it is one.
  void load(const std::string& epoch, std::function<void(Records)> done) override {
    heard_while_loading_.emplace();
    load_page(epoch, "0", [this, done] {
      for (const auto& [key, record] : std::exchange(heard_while_loading_, std::nullopt).value_or(Changes())) {
        loaded_.put(Row::make(key, record.value, record.revision, record.expires_at));
      }
      done(std::exchange(loaded_, {}));
    });
  }

  void load_page(const std::string& epoch, const std::string& cursor, const Task& done) {
    expect_progress();
    commands_->send(call("scan", {epoch, cursor}), [this, epoch, done](const RedisReply& page) {
      for (const RedisReply& row : page.items) {
        if (row.items.size() != 3) continue;
        const std::string_view stored = row.items[1].text;
        const size_t space = stored.find(' ');
        const int64_t ttl = number(row.items[2].text);
        loaded_.put(Row::make(row.items[0].text, stored.substr(space + 1), number(stored.substr(0, space)),
                              ttl < 0 ? kNever : now() + Millis(ttl)));
      }
      page.items.empty() || page.items[0].text == "0" ? then(done) : load_page(epoch, page.items[0].text, done);
    });
  }

  io::Loop& loop_;
  const RedisAddress address_;
  const std::string channel_;
  const std::string events_channel_ = channel_ + ":events";
  std::unique_ptr<RedisConnection> commands_;
  std::unique_ptr<RedisConnection> feed_;
  int64_t connections_ = 0;
  std::string sender_;  // New for each connection, so that a late outcome is not taken for an awaited one.
  std::string script_;
  std::string run_id_;
  std::deque<Done> awaited_;  // Outcomes come on the feed, in the order of the requests.
  std::deque<Scanned> scans_;
  size_t max_memory_ = 0;
  Records loaded_;
  std::optional<Changes> heard_while_loading_;
  std::string last_problem_;
  Timer timer_;
  Timer watchdog_;
  Timer trimming_{loop_};
};

}  // namespace

std::unique_ptr<Store> make_redis(io::Loop& loop, std::string instance, RedisAddress address) {
  return std::make_unique<RedisStore>(loop, std::move(instance), std::move(address));
}

}  // namespace fleet::store
