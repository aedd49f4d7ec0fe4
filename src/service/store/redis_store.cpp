#include "service/store/redis_store.h"

#include "io/log.h"
#include "service/store/redis_connection.h"

namespace fleet::embedded {
extern const std::string_view kRedisScript;
}

namespace fleet::store {
namespace {

using Command = RedisConnection::Command;

constexpr Millis kRedialDelay = 200ms;
constexpr Millis kRestoreGrace = 1s;  // Several redials long.
constexpr Millis kPatience = 3s;
constexpr size_t kMaxAwaited = 200'000;
constexpr size_t kRestoreBatch = 200;

int64_t number(std::string_view text) { return parse_integer(text).value_or(0); }

// The script publishes fields as "SIZE:BYTES", one after another.
std::string_view take_field(std::string_view& rest) {
  const size_t colon = std::min(rest.find(':'), rest.size() - 1);
  const std::string_view field = rest.substr(colon + 1, static_cast<size_t>(number(rest.substr(0, colon))));
  rest.remove_prefix(colon + 1 + field.size());
  return field;
}

class RedisStore final : public Store {
 public:
  RedisStore(io::Loop& loop, std::string instance, RedisAddress address)
      : Store(loop, std::move(instance)),
        loop_(loop),
        address_(std::move(address)),
        channel_(cat("fleet:", address_.database)),  // Redis shares channels between its databases.
        timer_(loop),
        watchdog_(loop) {}

  void open() override {
    sender_ = cat(instance(), "#", ++connections_);
    commands_ = connect(nullptr);
    feed_ = connect([this](const RedisReply& push) {
      if (push.items.size() == 3 && push.items[0].text == "message") hear(push.items[1].text, push.items[2].text);
    });
    expect_progress();
    feed_->send({"SUBSCRIBE", channel_, cat(channel_, ":", instance()), outcome_channel()},
                [this](const RedisReply&) { greet(); });
  }

  void commit(Transaction transaction, Done done) override {
    if (!available() || awaited_.size() >= kMaxAwaited) {
      if (done) loop_.post([done = std::move(done)] { done(Outcome::unavailable); });
      return;
    }
    Command command = call("commit", {channel_, sender_, epoch_, cat(transaction.expected.size())});
    for (auto& [key, revision] : transaction.expected) command.insert(command.end(), {std::move(key), cat(revision)});
    for (auto& [key, value, ttl] : transaction.writes) {
      command.push_back(std::move(key));
      command.push_back(std::move(value));
      command.push_back(cat(ttl.count()));
    }
    request(command, std::move(done));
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

  Command call(const std::string& function, const Command& arguments) const {
    Command command{"EVALSHA", script_, "0", function};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  }

  std::unique_ptr<RedisConnection> connect(RedisConnection::Replied pushed) {
    auto connection = std::make_unique<RedisConnection>(loop_, address_.server, std::move(pushed),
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
    heard_while_loading_.clear();
    loaded_.clear();
    set_available(false);
    while (!awaited_.empty()) answer(Outcome::unavailable);
    watchdog_.cancel();
    timer_.after(kRedialDelay, [this] { open(); });
  }

  void hear(const std::string& channel, std::string_view text) {
    if (channel == outcome_channel()) return answer(text == "synced" ? Outcome::committed : Outcome::conflict);
    if (channel != channel_) {
      if (available()) deliver(text);
      return;
    }
    const bool by_us = take_field(text) == sender_;
    Changes changes;
    while (!text.empty()) {
      std::string key(take_field(text));
      const int64_t revision = number(take_field(text));
      std::string value(take_field(text));
      changes.emplace_back(std::move(key),
                           Record{std::move(value), revision, expiry_after(Millis(number(take_field(text))))});
    }
    if (!available()) {
      std::ranges::move(changes, std::back_inserter(heard_while_loading_));
      return;
    }
    apply(std::move(changes), by_us);
    if (by_us) answer(Outcome::committed);
  }

  // From here on: the steps from a new connection to being available.

  void greet() {
    commands_->send({"SCRIPT", "LOAD", std::string(embedded::kRedisScript)},
                    [this](const RedisReply& hash) { script_ = hash.text; });
    commands_->send({"INFO", "server"}, [this](const RedisReply& info) {
      const std::string run_id = info.text.substr(std::min(info.text.find("run_id:"), info.text.size()), 47);
      commands_->send(call("greet", {run_id, cat(kFormat), cat(kRestoreGrace.count())}),
                      [this](const RedisReply& reply) { greeted(reply.items); });
    });
  }

  void greeted(const std::vector<RedisReply>& reply) {
    if (reply.size() != 3 || number(reply[0].text) > kFormat) {
      return lose("its data was written by a later version of fleet-discovery");
    }
    const std::string epoch = reply[1].text;
    if (epoch != epoch_) restore();
    watchdog_.cancel();
    timer_.after(Millis(number(reply[2].text)), [this, epoch] { scan("0", epoch); });
  }

  void restore() {
    const Command empty = call("restore", {channel_});
    Command command = empty;
    for (const auto& [key, record] : records()) {
      const Millis ttl = record.expires_at == kNever ? 0ms : std::max(record.expires_at - now(), 1ms);
      command.insert(command.end(), {key, cat(record.revision), record.value, cat(ttl.count())});
      if (command.size() > 4 * kRestoreBatch) {
        commands_->send(std::exchange(command, empty), [this](const RedisReply&) { expect_progress(); });
      }
    }
    commands_->send(command);
  }

  void scan(const std::string& cursor, const std::string& epoch) {
    expect_progress();
    commands_->send(call("scan", {cursor}), [this, epoch](const RedisReply& page) {
      for (const RedisReply& row : page.items) {
        if (row.items.size() != 3) continue;
        const std::string& stored = row.items[1].text;
        const size_t space = stored.find(' ');
        const int64_t ttl = number(row.items[2].text);
        loaded_[row.items[0].text] = {stored.substr(space + 1), number(stored.substr(0, space)),
                                      ttl < 0 ? kNever : now() + Millis(ttl)};
      }
      if (!page.items.empty() && page.items[0].text != "0") return scan(page.items[0].text, epoch);
      barrier([this, epoch](Outcome outcome) {
        if (outcome == Outcome::committed) finish_loading(epoch);
      });
    });
  }

  // A scan is no snapshot, but with all that changed meanwhile laid over it, it is one.
  void finish_loading(const std::string& epoch) {
    epoch_ = epoch;
    for (auto& [key, record] : std::exchange(heard_while_loading_, {})) loaded_[key] = std::move(record);
    replace_all(std::exchange(loaded_, {}));
    last_problem_.clear();
    log::info("connected to Redis at ", address_.server.str());
    set_available(true);
  }

  io::Loop& loop_;
  const RedisAddress address_;
  const std::string channel_;
  std::unique_ptr<RedisConnection> commands_;
  std::unique_ptr<RedisConnection> feed_;
  int64_t connections_ = 0;
  std::string sender_;  // New for each connection, so that a late outcome is not taken for an awaited one.
  std::string script_;
  std::string epoch_;
  std::deque<Done> awaited_;  // Outcomes come on the feed, in the order of the requests.
  Records loaded_;
  Changes heard_while_loading_;
  std::string last_problem_;
  Timer timer_;
  Timer watchdog_;
};

}  // namespace

std::unique_ptr<Store> make_redis(io::Loop& loop, std::string instance, RedisAddress address) {
  return std::make_unique<RedisStore>(loop, std::move(instance), std::move(address));
}

}  // namespace fleet::store
