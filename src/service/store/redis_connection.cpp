#include "service/store/redis_connection.h"

#include <hiredis/hiredis.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <deque>

#include "net/stream.h"

namespace fleet::store {

namespace {

RedisReply copy_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_INTEGER) return {.text = std::to_string(reply.integer)};
  RedisReply copy{.text = std::string(reply.str, reply.str + reply.len)};
  copy.items.reserve(reply.elements);
  for (size_t i = 0; i < reply.elements; ++i) copy.items.push_back(copy_of(*reply.element[i]));
  return copy;
}

}  // namespace

struct RedisConnection::State : std::enable_shared_from_this<State> {
  State(io::Loop& loop, const net::TlsContext& tls, Replied on_push, std::function<void(const std::string&)> on_failure)
      : stream(net::asio::ip::tcp::socket(loop.context()), tls),
        pushed(std::move(on_push)),
        failed(std::move(on_failure)) {}

  void fail(const std::string& problem) {
    if (std::exchange(alive, false)) failed(problem);
  }

  void read() {
    stream.async_read_some(net::asio::buffer(input), [self = shared_from_this()](net::SocketError error, size_t count) {
      if (error) return self->fail(error.message());
      redisReaderFeed(self->reader.get(), self->input.data(), count);
      self->dispatch();
    });
  }

  void dispatch() {
    while (alive) {
      void* raw = nullptr;
      if (redisReaderGetReply(reader.get(), &raw) != REDIS_OK) return fail("that is not Redis");
      if (raw == nullptr) return read();
      const bool is_error = static_cast<redisReply*>(raw)->type == REDIS_REPLY_ERROR;
      const RedisReply reply = copy_of(*static_cast<redisReply*>(raw));
      freeReplyObject(raw);
      if (is_error) return fail(reply.text);
      const Replied handler = awaited.empty() ? pushed : std::move(awaited.front());
      if (!awaited.empty()) awaited.pop_front();
      if (handler) handler(reply);
    }
  }

  void write() {
    if (!open || !writing.empty() || unsent.empty()) return;
    writing = std::exchange(unsent, {});
    net::asio::async_write(stream, net::asio::buffer(writing),
                           [self = shared_from_this()](net::SocketError error, size_t) {
                             if (error) return self->fail(error.message());
                             self->writing.clear();
                             self->write();
                           });
  }

  net::Stream stream;
  Replied pushed;
  std::function<void(const std::string&)> failed;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader{redisReaderCreate(), redisReaderFree};
  std::array<char, 64 << 10> input{};
  std::deque<Replied> awaited;
  std::string unsent;
  std::string writing;
  bool open = false;
  bool alive = true;
};

RedisConnection::RedisConnection(io::Loop& loop, const RedisAddress& address, Replied pushed,
                                 std::function<void(const std::string&)> failed)
    : state_(std::make_shared<State>(loop, address.tls, std::move(pushed), std::move(failed))) {
  state_->stream.connect(address.server, [state = state_](net::SocketError error) {
    if (error) return state->fail(error.message());
    state->open = true;
    state->read();
    state->write();
  });
  if (!address.password.empty()) {
    RedisCommand login{"AUTH"};
    if (!address.user.empty()) login.push_back(address.user);
    login.push_back(address.password);
    send(login);
  }
  if (address.database != 0) send({"SELECT", cat(address.database)});
}

RedisConnection::~RedisConnection() {
  state_->alive = false;
  state_->stream.close();
}

void RedisConnection::send(const RedisCommand& command, Replied replied) {
  if (state_->unsent.size() > kMaxUnsentBytes) return state_->stream.close();
  std::vector<const char*> words;
  std::vector<size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* bytes = nullptr;
  const int size = redisFormatCommandArgv(&bytes, static_cast<int>(words.size()), words.data(), sizes.data());
  state_->unsent.append(bytes, static_cast<size_t>(std::max(size, 0)));
  redisFreeCommand(bytes);
  state_->awaited.push_back(std::move(replied));
  state_->write();
}

}  // namespace fleet::store
