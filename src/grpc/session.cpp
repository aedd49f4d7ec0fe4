#include "grpc/session.h"

#include <nghttp2/nghttp2.h>
#include <algorithm>

#include "base/text.h"

namespace fleet::grpc {

namespace {

constexpr std::string_view kContentType = "application/grpc";

std::string_view as_text(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

nghttp2_nv header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

// Clients limit their headers to 8 KiB, and a message may quote what it sent.
std::string status_text(std::string_view message) {
  constexpr size_t kMaxCharacters = 400;
  std::string text;
  for (const char c : printable(message, Colours::remove, kMaxCharacters)) {
    text += c >= ' ' && c <= '~' && c != '%' ? std::string(1, c) : percent_encode({&c, 1});
  }
  return std::string(trim(text));
}

}  // namespace

struct Session::Callbacks {
  static Session& of(void* self) { return *static_cast<Session*>(self); }

  static int began(nghttp2_session* /*http2*/, const nghttp2_frame* frame, void* self) {
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) of(self).streams_[frame->hd.stream_id];
    return 0;
  }

  static int got_header(nghttp2_session* /*http2*/, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                        const uint8_t* value, size_t value_size, uint8_t /*flags*/, void* self) {
    Stream* stream = of(self).find(frame->hd.stream_id);
    if (stream == nullptr || frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    const std::string_view key = as_text(name, name_size);
    const std::string_view text = as_text(value, value_size);
    if (key == "content-type") stream->head.is_grpc = text.starts_with(kContentType);
    if (key == ":path") stream->head.path = text;
    if (key == "authorization") stream->head.authorization = text;
    if (key == "idempotency-key") stream->head.idempotency_key = text;
    return 0;
  }

  static int got_data(nghttp2_session* /*http2*/, uint8_t /*flags*/, int32_t id, const uint8_t* bytes, size_t size,
                      void* self) {
    of(self).take(id, as_text(bytes, size));
    return 0;
  }

  static int got_frame(nghttp2_session* /*http2*/, const nghttp2_frame* frame, void* self) {
    const auto& [length, id, type, flags, reserved] = frame->hd;
    Session& session = of(self);
    Stream* stream = type == NGHTTP2_HEADERS || type == NGHTTP2_DATA ? session.find(id) : nullptr;
    if (stream == nullptr) return 0;
    if (type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      if (const Result<> admitted = session.admit(*stream); !admitted) session.refuse(id, *stream, admitted.error());
    }
    if ((flags & NGHTTP2_FLAG_END_STREAM) != 0 && stream->rpc) session.finish(id, *stream);
    return 0;
  }

  static int closed(nghttp2_session* /*http2*/, int32_t id, uint32_t /*code*/, void* self) {
    const auto gone = of(self).streams_.extract(id);
    Task task = gone && gone.mapped().rpc ? std::move(gone.mapped().rpc->after_sending) : nullptr;
    // Only Shutdown has a task for after sending, so one such task is enough.
    if (task) of(self).after_sending_ = std::move(task);
    return 0;
  }

  static ssize_t read_answer(nghttp2_session* http2, int32_t id, uint8_t* out, size_t size, uint32_t* flags,
                             nghttp2_data_source* source, void* self) {
    Rpc& rpc = *static_cast<Rpc*>(source->ptr);
    const size_t count = rpc.read_answer({out, size});
    if (!rpc.is_answered()) return count > 0 ? static_cast<ssize_t>(count) : ssize_t{NGHTTP2_ERR_DEFERRED};
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    const std::optional<Error>& failure = rpc.failure();
    const std::string code = failure ? cat(of(self).service_.code_of(*failure)) : "0";
    const std::string text = failure ? status_text(failure->message) : "";
    const std::array trailers = {header("grpc-status", code), header("grpc-message", text)};
    nghttp2_submit_trailer(http2, id, trailers.data(), failure ? 2 : 1);
    return static_cast<ssize_t>(count);
  }
};

Session::Session(const Service& service, Task woken) : service_(service), woken_(std::move(woken)) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Callbacks::began);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::got_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::got_data);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::got_frame);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::closed);
  nghttp2_option* options = nullptr;
  nghttp2_option_new(&options);
  nghttp2_option_set_no_closed_streams(options, 1);  // It would keep them for priorities, which gRPC does not use.
  nghttp2_session_server_new2(&http2_, callbacks, this, options);
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);

  const nghttp2_settings_entry limit{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams};
  nghttp2_submit_settings(http2_, NGHTTP2_FLAG_NONE, &limit, 1);
}

Session::~Session() { nghttp2_session_del(http2_); }

Result<> Session::receive(std::string_view bytes) {
  constexpr size_t kMaxQueuedFrames = 16 * kMaxStreams;
  is_receiving_ = true;
  const ssize_t taken = nghttp2_session_mem_recv(http2_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  is_receiving_ = false;
  if (taken < 0) {
    return Error{nghttp2_strerror(static_cast<int>(taken)),
                 taken == NGHTTP2_ERR_BAD_CLIENT_MAGIC ? "not_http2" : ErrorCode()};
  }
  if (nghttp2_session_get_outbound_queue_size(http2_) > kMaxQueuedFrames) return Error{"it sends without reading"};
  return {};
}

void Session::write_to(std::string& out, size_t enough) {
  while (out.size() < enough) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(http2_, &bytes);
    if (size <= 0) return;
    out += as_text(bytes, size);
  }
}

void Session::all_sent() {
  if (after_sending_) std::exchange(after_sending_, nullptr)();
}

void Session::fence() {
  for (const auto& [id, stream] : streams_) {
    if (stream.rpc) stream.rpc->fence();
  }
}

bool Session::is_over() const {
  return nghttp2_session_want_read(http2_) == 0 && nghttp2_session_want_write(http2_) == 0;
}

size_t Session::lasting() const {
  return std::ranges::count_if(
      streams_, [](const auto& entry) { return entry.second.rpc && entry.second.rpc->shape() != Rpc::Shape::unary; });
}

bool Session::is_busy() const {
  return lasting() > 0 || std::ranges::any_of(streams_, [](const auto& entry) {
           return entry.second.rpc && entry.second.rpc->is_at_work();
         });
}

Session::Stream* Session::find(int32_t id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : &found->second;
}

Result<> Session::admit(Stream& stream) {
  const Head head = std::exchange(stream.head, {.is_grpc = stream.head.is_grpc});
  if (!head.is_grpc) return Error{cat("the content-type must be ", kContentType)};
  auto rpc = service_.open(head, client_certificates);
  if (!rpc) return rpc.error();
  if ((*rpc)->shape() != Rpc::Shape::unary && lasting() >= kMaxLasting) {
    return Error{cat("this connection has ", kMaxLasting, " watches and health streams already"), "full"};
  }
  stream.rpc = std::move(*rpc);
  return {};
}

Result<> Session::check_room() const {
  size_t held = 0;
  for (const auto& [id, stream] : streams_) held += stream.rpc ? stream.rpc->held_bytes() : 0;
  if (held <= kMaxHeldBytes) return {};
  return Error{cat("this connection has ", kMaxHeldBytes >> 20, " MiB of unfinished requests and unread answers"),
               "full"};
}

void Session::take(int32_t id, std::string_view bytes) {
  Stream* stream = find(id);
  if (stream == nullptr || !stream->rpc) return;
  Result<> taken = stream->rpc->receive(bytes);
  // A ping leaves nothing behind, so it counts however full the connection is.
  if (taken && stream->rpc->held_bytes() > Rpc::kPrefixBytes) taken = check_room();
  if (!taken) refuse(id, *stream, taken.error());
}

void Session::finish(int32_t id, Stream& stream) {
  Result<> finished = check_room();
  if (finished) finished = stream.rpc->finish();
  if (!finished) return refuse(id, stream, finished.error());
  const std::array headers = {header(":status", "200"), header("content-type", kContentType)};
  const nghttp2_data_provider answer{{.ptr = stream.rpc.get()}, Callbacks::read_answer};
  nghttp2_submit_response(http2_, id, headers.data(), headers.size(), &answer);
  stream.rpc->on_news = [this, id](Rpc::News news) { hear(id, news); };
}

void Session::refuse(int32_t id, Stream& stream, const Error& error) {
  stream.rpc.reset();
  const std::string code = cat(service_.code_of(error));
  const std::string text = status_text(error.message);
  const std::array headers = {header(":status", stream.head.is_grpc ? "200" : "415"),
                              header("content-type", kContentType), header("grpc-status", code),
                              header("grpc-message", text)};
  nghttp2_submit_response(http2_, id, headers.data(), headers.size(), nullptr);
}

void Session::hear(int32_t id, Rpc::News news) {
  if (news == Rpc::News::cut_off) {
    // The stream is reset, since trailers would wait behind unread data. Clients report RESOURCE_EXHAUSTED.
    nghttp2_submit_rst_stream(http2_, NGHTTP2_FLAG_NONE, id, NGHTTP2_ENHANCE_YOUR_CALM);
  } else {
    nghttp2_session_resume_data(http2_, id);
  }
  if (is_receiving_) return;  // One call has answered another. Whoever gave us the input writes next.
  const Task woken = woken_;
  woken();
}

}  // namespace fleet::grpc
