#include "grpc_client.h"

#include <nghttp2/nghttp2.h>
#include <unistd.h>
#include <algorithm>

namespace fleet::bench {

struct Grpc::Callbacks {
  static int got_header(nghttp2_session* /*http2*/, const nghttp2_frame* /*frame*/, const uint8_t* name,
                        size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/, void* self) {
    if (std::string_view(reinterpret_cast<const char*>(name), name_size) != "grpc-status") return 0;
    if (value_size != 1 || *value != '0') give_up("a gRPC call failed");
    ++static_cast<Grpc*>(self)->succeeded_;
    return 0;
  }

  static int got_data(nghttp2_session* /*http2*/, uint8_t /*flags*/, int32_t /*id*/, const uint8_t* /*bytes*/,
                      size_t size, void* self) {
    static_cast<Grpc*>(self)->bytes_heard_ += size;
    return 0;
  }

  static ssize_t empty_message(nghttp2_session* /*http2*/, int32_t /*id*/, uint8_t* out, size_t size, uint32_t* flags,
                               nghttp2_data_source* stays_open, void* /*self*/) {
    constexpr size_t kPrefixBytes = 5;
    if (size < kPrefixBytes) give_up("the server has not opened its window");
    std::fill_n(out, kPrefixBytes, 0);
    *flags |= NGHTTP2_DATA_FLAG_EOF | (stays_open->fd != 0 ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
    return kPrefixBytes;
  }
};

Grpc::Grpc(const std::string& port) : socket_(connect_to(port)) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::got_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::got_data);
  nghttp2_session_client_new(&http2_, callbacks, this);
  nghttp2_session_callbacks_del(callbacks);
  nghttp2_submit_settings(http2_, NGHTTP2_FLAG_NONE, nullptr, 0);
}

Grpc::~Grpc() { nghttp2_session_del(http2_); }

void Grpc::start(std::string_view path, bool stays_open) {
  const auto header = [](std::string_view name, std::string_view value) {
    const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
    return nghttp2_nv{bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
  };
  const std::string bearer = cat("Bearer ", kToken);
  const std::array headers = {header(":method", "POST"),
                              header(":scheme", "http"),
                              header(":authority", "localhost"),
                              header(":path", path),
                              header("content-type", "application/grpc"),
                              header("te", "trailers"),
                              header("authorization", bearer)};
  const nghttp2_data_provider body{{.fd = stays_open ? 1 : 0}, Callbacks::empty_message};
  nghttp2_submit_request(http2_, nullptr, headers.data(), headers.size() - (path.starts_with("/agones.") ? 1 : 0),
                         &body, nullptr);
}

void Grpc::exchange() {
  std::string out;
  const uint8_t* piece = nullptr;
  for (ssize_t size = 0; (size = nghttp2_session_mem_send(http2_, &piece)) > 0;) {
    out.append(reinterpret_cast<const char*>(piece), size);
  }
  std::array<uint8_t, 65536> in;
  const ssize_t count = io::write_all(socket_.get(), out) ? read(socket_.get(), in.data(), in.size()) : -1;
  if (count <= 0 || nghttp2_session_mem_recv(http2_, in.data(), count) < 0) give_up("a gRPC server hung up on us");
}

void Grpc::watch_and_ping() {
  start("/agones.dev.sdk.SDK/Health", true);
  start("/agones.dev.sdk.SDK/WatchGameServer");
  for (const size_t before = bytes_heard_; bytes_heard_ == before;) exchange();
}

void Grpc::allocate() {
  start("/allocation.AllocationService/Allocate");
  for (++started_; succeeded_ < started_;) exchange();
}

double Grpc::get_views(size_t in_flight, const std::function<bool(size_t)>& goes_on) {
  const auto began = Clock::now();
  const size_t before = succeeded_;
  while (goes_on(succeeded_ - before)) {
    for (; started_ < succeeded_ + in_flight; ++started_) start("/agones.dev.sdk.SDK/GetGameServer");
    exchange();
  }
  while (succeeded_ < started_) exchange();
  return static_cast<double>(succeeded_ - before) / milliseconds_since(began) * 1000;
}

}  // namespace fleet::bench
