#include "service/api/streams.h"

#include <algorithm>

#include "service/api/api_call.h"
#include "service/control_plane.h"

namespace fleet::api {

namespace {

Json lease_for(const Json& source, bool with_replay) {
  if (source.is_null()) return {{"type", "watch_resources"}, {"replay", with_replay}};
  return {{"type", "watch_logs"}, {"source", source}, {"replay_id", with_replay ? Json("replay") : Json()}};
}

bool asks_to_follow(const ApiCall& call) {
  return call.parameter("follow") == "true" || call.parameter("follow") == "1";
}

}  // namespace

Streams::Streams(service::Service& service, size_t limit)
    : service_(service), limit_(limit), renewal_(service.context.scheduler) {
  service.router.on_feed([this](const service::PeerAddress& from, const Json& frame) {
    const Batch batch = read_batch(frame);
    end_if([&](Stream& stream) {
      if (stream.server != from) return false;
      if (frame["type"] != "log_index") return stream.source == frame["source"] && !take(stream, batch);
      const auto is_its = [&](const Json& listed) { return listed["source"] == stream.source; };
      return !stream.source.is_null() && std::ranges::none_of(frame["sources"].items(), is_its);
    });
  });
  // Each connection writes one of these, and a lease ends with its connection.
  schema::kServerOwners.watch(service.context.store,
                              [this](const service::Key& key) { await_replay({key.app, ServerId(key.id)}); });
  schema::kNodes.watch(service.context.store,
                       [this](const service::Key& key) { await_replay({key.app, ServerId(key.id), true}); });
  renewal_.every(kRenewal, [this] { renew(); });
}

std::string Streams::connection_of(const service::PeerAddress& address) const {
  return address.is_node
             ? service_.context.store.get(schema::kNodes.key(address.app, address.server.str()))["connection"].text()
             : "";
}

void Streams::await_replay(const service::PeerAddress& address) {
  for (Stream& stream : streams_) {
    if (stream.server != address || stream.providers_log) continue;
    const std::string connection = connection_of(address);
    if (address.is_node && stream.connection == connection) continue;
    stream.connection = connection;
    stream.phase = Phase::awaiting_replay;
    stream.progress_at = service_.context.now();
  }
}

void Streams::open(const ApiCall& call, const service::PeerAddress& address, const Json& log_source) {
  const bool follows = asks_to_follow(call);
  const Json lease = lease_for(log_source, true);
  // The lease's acknowledgement comes ahead of the first batch, so the stream is there for it.
  service_.router.ask(address, lease, [this, call, address, source = log_source, follows](const wire::Reply& leased) {
    if (!leased) return call.answer(leased);
    if (is_full()) return call.answer(Error{"too many streams are open", "rate_limited"});

    const Time now = service_.context.now();
    streams_.push_back({.writer = writers_.open(call.exchange),
                        .credential = call.principal.credential,
                        .server = address,
                        .source = source,
                        .connection = connection_of(address),
                        .follows = follows,
                        .progress_at = now,
                        .written_at = now});
  });
}

bool Streams::open_providers_log(const ApiCall& call) {
  if (is_full()) return false;  // open() refuses it.
  const auto stream = unanswered_.insert(unanswered_.end(), {.credential = call.principal.credential,
                                                             .server = call.address(),
                                                             .source = "provider",
                                                             .follows = asks_to_follow(call),
                                                             .phase = Phase::live});
  const auto take_lines = [this, call, stream](std::string lines) {
    if (!stream->writer) {
      stream->writer = writers_.open(call.exchange);
      streams_.splice(streams_.end(), unanswered_, stream);
    }
    stream->written_at = service_.context.now();
    if (!lines.empty()) writers_.write(*stream->writer, writers_.share(std::move(lines)));
  };
  const auto end = [this, call, stream](const std::string& why) {
    if (stream->writer) {
      writers_.end(*stream->writer);
      streams_.erase(stream);
    } else {
      call.answer(Error{why, "failed"});
      unanswered_.erase(stream);
    }
  };
  stream->providers_log = call.control.scaling.read_log(
      stream->server, {call.parameter("source") == "agent", stream->follows, take_lines, end});
  if (stream->providers_log) return true;
  unanswered_.erase(stream);
  return false;
}

bool Streams::Stream::is_repeat(int64_t at) {
  return phase == Phase::replaying && (at < to_skip.at || (at == to_skip.at && to_skip.items_at_that_time-- > 0));
}

Streams::Batch Streams::read_batch(const Json& frame) {
  const bool begins_replay = frame["reset"].is_true();
  Batch batch{begins_replay, begins_replay || !frame["replay_done"].is_null(), frame["replay_done"] != false};
  std::string lines;
  for (const Json& item : frame[frame["type"] == "log_batch" ? "lines" : "ticks"].items()) {
    batch.times.push_back(item["at"].integer());
    lines += item.dump() + "\n";
  }
  batch.lines = writers_.share(std::move(lines));
  return batch;
}

bool Streams::take(Stream& stream, const Batch& batch) {
  const Time now = service_.context.now();
  if (batch.is_replay) stream.progress_at = now;
  if (stream.phase == Phase::awaiting_replay && batch.begins_replay) {
    stream.phase = Phase::replaying;
    stream.to_skip = stream.sent;
  }
  if (stream.phase != (batch.is_replay ? Phase::replaying : Phase::live)) return true;

  std::string_view news = *batch.lines;
  auto at = batch.times.begin();
  for (; at != batch.times.end() && stream.is_repeat(*at); ++at) news.remove_prefix(news.find('\n') + 1);
  for (; at != batch.times.end(); ++at) {
    stream.sent = {*at, *at == stream.sent.at ? stream.sent.items_at_that_time + 1 : 1};
  }
  if (batch.ends_replay) stream.phase = Phase::live;
  if (!news.empty()) stream.written_at = now;
  writers_.write(*stream.writer, news.size() == batch.lines->size() ? batch.lines : writers_.share(std::string(news)));
  return stream.writer->is_open() && (stream.follows || stream.phase != Phase::live);
}

// With a space, which to any reader of lines is only the start of the next.
bool Streams::keep_alive(Stream& stream) {
  if (const Time now = service_.context.now(); now >= stream.written_at + kLongestSilence) {
    stream.written_at = now;
    writers_.write(*stream.writer, writers_.share(" "));
  }
  return stream.writer->is_open();
}

void Streams::end_if(const std::function<bool(Stream&)>& is_over) {
  streams_.remove_if([&](Stream& stream) {
    if (!is_over(stream)) return false;
    writers_.end(*stream.writer);
    return true;
  });
}

void Streams::end_where(const service::TokenTest& unwanted) {
  unanswered_.remove_if([&](const Stream& stream) { return unwanted(stream.server.app, stream.credential); });
  end_if([&](const Stream& stream) {
    if (unwanted(stream.server.app, stream.credential)) stream.writer->cut();
    return !stream.writer->is_open();
  });
}

void Streams::renew() {
  const Time now = service_.context.now();
  end_if([&](Stream& stream) {
    const bool stuck = stream.phase != Phase::live && now > stream.progress_at + kReplayTimeout;
    const bool server_left = !stream.providers_log && !service_.router.owner_of(stream.server);
    return stuck || server_left || !keep_alive(stream);
  });

  std::map<std::pair<service::PeerAddress, std::string>, const Stream*> neediest;
  for (const Stream& stream : streams_) {
    if (stream.providers_log) continue;
    const Stream*& chosen = neediest[{stream.server, stream.source.dump()}];
    if (chosen == nullptr || stream.phase == Phase::awaiting_replay) chosen = &stream;
  }
  for (const auto& [lease, stream] : neediest) {
    service_.router.ask(stream->server, lease_for(stream->source, stream->phase == Phase::awaiting_replay), nullptr);
  }
}

}  // namespace fleet::api
