#include "store/backends.h"

#include <stdexcept>

#include "base/text.h"
#include "io/process.h"
#include "service/store/redis_store.h"
#include "service/store/sqlite_store.h"
#include "simulation/store_server.h"

namespace fleet::test {

namespace {

std::string required(const char* variable) {
  std::string value = io::environment(variable);
  if (value.empty()) throw std::runtime_error(cat(variable, " is not set: run this through stores.test.js"));
  return value;
}

class InRealTime : public Backend {
 public:
  void pass(Millis time) override {
    Timer end(loop_);
    end.after(time, [this] { loop_.stop(); });
    loop_.run();
  }

 protected:
  io::Loop& loop() { return loop_; }

 private:
  io::Loop loop_;
};

class Sqlite final : public InRealTime {
 public:
  explicit Sqlite(const std::string& name) : path_(cat(required("TEST_FOLDER"), "/", name, ".db")) {}

  std::unique_ptr<store::Store> make(const std::string& instance) override {
    auto opened = store::open_sqlite(loop(), instance, path_,
                                     [](const Error& error) { throw std::runtime_error(error.message); });
    if (!opened) throw std::runtime_error(opened.error().message);
    return std::move(*opened);
  }

 private:
  std::string path_;
};

class Redis final : public InRealTime {
 public:
  std::unique_ptr<store::Store> make(const std::string& instance) override {
    const auto port = static_cast<uint16_t>(parse_integer(required("TEST_REDIS_PORT")).value_or(0));
    return store::make_redis(loop(), instance,
                             {.server = {"127.0.0.1", port}, .password = required("TEST_REDIS_PASSWORD")},
                             [](const Error& error) { throw std::runtime_error(error.message); });
  }
};

class Simulated final : public Backend {
 public:
  std::unique_ptr<store::Store> make(const std::string& instance) override {
    return std::make_unique<StoreClient>(world_, process_, server_, instance,
                                         [this] { return Millis(random_.between(0, 5)); });
  }
  void pass(Millis time) override { world_.run_for(time); }

 private:
  World world_;
  Process process_{world_};
  StoreServer server_;
  Random random_{1};
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::string_view kind, const std::string& name) {
  if (kind == "sqlite") return std::make_unique<Sqlite>(name);
  if (kind == "redis") return std::make_unique<Redis>();
  return std::make_unique<Simulated>();
}

}  // namespace fleet::test
