#include "service/api/event_streams.h"

#include "service/api/api_call.h"
#include "service/api/streams.h"

namespace fleet::api {

namespace {

std::string position_line(store::Seq cursor) { return encode(StreamPosition{cat(cursor)}).dump() + "\n"; }

}  // namespace

EventStreams::EventStreams(service::Context& context)
    : context_(context), reading_(context.scheduler), keeping_alive_(context.scheduler) {
  context.store.on_event([this](const std::string& app) {
    for (const Shared& stream : streams_) stream->is_behind |= stream->app == app;
    read_soon();
  });
  // What happened while the store was away was announced to nobody.
  context.store.on_available([this] {
    for (const Shared& stream : streams_) stream->is_behind = true;
    read_soon();
  });
  keeping_alive_.every(1s, [this] {
    for (const Shared& stream : std::list(streams_)) {
      const bool is_quiet = context_.now() >= stream->written_at + Streams::kLongestSilence;
      if (is_quiet) stream->written_at = context_.now();
      if (!stream->exchange->stream(is_quiet ? position_line(stream->cursor) : "")) end(stream);
    }
  });
}

void EventStreams::open(const ApiCall& call) {
  const auto stream = std::make_shared<Stream>(
      Stream{call.exchange, call.app, call.principal.credential, {}, call.parameter("follow") != "false"});
  const std::string types = call.parameter("types");
  for (const std::string_view type : types.empty() ? std::vector<std::string_view>() : split(types, ',')) {
    if (const Result<> added = stream->filter.add(type); !added) {
      return call.refuse_input({cat("types: \"", type.substr(0, kMaxIdLength), "\" ", added.error().message)});
    }
  }
  const std::string after = call.parameter("after");
  if (!after.empty() && after != "oldest" && !is_digits(after, 1, 16)) {
    return call.refuse_input({"after must be an event's cursor, or oldest"});
  }
  stream->cursor = after.empty() ? store::kLastSeq : parse_integer(after).value_or(0);
  context_.store.scan(history::events_after(call.app, stream->cursor, kEventsAtOnce),
                      [this, call, stream, after](const Result<store::ScanResult>& scan_result) {
                        if (!scan_result) return call.answer(scan_result.error());
                        begin(call, stream, *scan_result, after);
                      });
}

void EventStreams::begin(const ApiCall& call, const Shared& stream, const store::ScanResult& scan_result,
                         const std::string& after) {
  if (after.empty()) stream->cursor = scan_result.head;
  if (after == "oldest") stream->cursor = scan_result.floor;
  if (stream->cursor < scan_result.floor) {
    return call.respond(failure(
        410, {"events after that cursor have left the history; start again with after=oldest", "cursor_expired"}));
  }
  if (streams_.size() >= kMaxStreams) return call.answer(Error{"too many streams of events are open", "rate_limited"});
  stream->exchange->begin_stream("application/x-ndjson");
  stream->written_at = context_.now();
  if (after.empty()) stream->exchange->stream(position_line(stream->cursor));
  streams_.push_back(stream);
  stream->is_behind = true;  // It has not been told of what came during the scan.
  take(stream, scan_result);
}

void EventStreams::take(const Shared& stream, const store::ScanResult& scan_result) {
  if (stream->cursor < scan_result.floor) return end(stream);  // Its reader hears of the gap when it asks again.
  std::string lines;
  for (const store::ScanRow& event : scan_result.found) {
    if (stream->filter.admits(event)) lines += history::with_cursor(event) + "\n";
  }
  if (!lines.empty()) stream->written_at = context_.now();
  stream->cursor = history::cursor_after(scan_result, stream->cursor);
  stream->is_behind |= scan_result.has_more;
  if (!stream->exchange->stream(lines) || (!stream->follows && !scan_result.has_more)) return end(stream);
  if (stream->is_behind) read_soon();
}

void EventStreams::end(const Shared& stream) {
  if (streams_.remove(stream) > 0) stream->exchange->end_stream();
}

void EventStreams::end_where(const service::TokenTest& unwanted) {
  for (const Shared& stream : std::list(streams_)) {
    if (unwanted(stream->app, stream->credential)) end(stream);
  }
}

void EventStreams::read_soon() {
  if (!streams_.empty() && !reading_.armed()) reading_.after(kGathering, [this] { read(); });
}

void EventStreams::read() {
  for (const Shared& stream : streams_) {
    if (!stream->is_behind || stream->is_reading) continue;
    if (stream->exchange->is_backed_up()) {
      read_soon();
      continue;
    }
    stream->is_behind = false;
    stream->is_reading = true;
    context_.store.scan(history::events_after(stream->app, stream->cursor, 5 * kEventsAtOnce),
                        [this, weak = std::weak_ptr(stream)](const Result<store::ScanResult>& scan_result) {
                          const Shared open = weak.lock();
                          if (!open) return;
                          open->is_reading = false;
                          if (scan_result) take(open, *scan_result);
                        });
  }
}

}  // namespace fleet::api
