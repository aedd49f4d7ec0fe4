#include "service/api/streams.h"

#include <algorithm>

namespace fleet::api {

namespace {

Json lease_for(const Json& source, bool with_replay) {
  if (source.is_null()) return {{"type", "watch_resources"}, {"replay", with_replay}};
  return {{"type", "watch_logs"}, {"source", source}, {"replay_id", with_replay ? Json("replay") : Json()}};
}

}  // namespace

Streams::Streams(service::Service& service, size_t limit)
    : service_(service), limit_(limit), renewal_(service.context.scheduler) {
  service.switchboard.on_feed([this](const service::Address& from, const Json& frame) {
    end_if([&](Stream& stream) {
      if (stream.server != from) return false;
      if (frame["type"] != "log_index")
        return stream.source == frame["source"] && !stream.take(frame, service_.context.now());
      const auto is_its = [&](const Json& listed) { return listed["source"] == stream.source; };
      return !stream.source.is_null() && std::ranges::none_of(frame["sources"].items(), is_its);
    });
  });
  // Each connection writes one of these, and a lease ends with its connection.
  service.context.store.watch(service::Roster::kOwner, [this](const service::Key& key, bool /*by_us*/) {
    await_replay({key.app, ServerId(key.id)});
  });
  service.context.store.watch(
      "node", [this](const service::Key& key, bool /*by_us*/) { await_replay({key.app, ServerId(key.id), true}); });
  renewal_.every(kRenewal, [this] { renew(); });
}

std::string Streams::connection_of(const service::Address& address) const {
  return address.is_node ? service_.context.store.get({"node", address.app, address.server.str()})["connection"].text()
                         : "";
}

void Streams::await_replay(const service::Address& address) {
  for (Stream& stream : streams_) {
    if (stream.server != address) continue;
    const std::string connection = connection_of(address);
    if (std::exchange(stream.connection, connection) == connection && address.is_node) continue;
    stream.phase = Phase::awaiting_replay;
    stream.progress_at = service_.context.now();
  }
}

void Streams::open(const Call& call, const service::Address& address, const Json& log_source) {
  const bool follows = call.parameter("follow") == "true" || call.parameter("follow") == "1";
  const Json lease = lease_for(log_source, true);
  // The lease's acknowledgement comes ahead of the first batch, so the stream is there for it.
  service_.switchboard.ask(
      address, lease, [this, call, address, source = log_source, follows](const wire::Reply& leased) {
        if (!leased) return call.answer(leased);
        if (streams_.size() >= limit_) return call.answer(Error{"too many streams are open", "rate_limited"});

        const Time now = service_.context.now();
        streams_.push_back(
            {Outlet(call.exchange), call.credential, address, source, connection_of(address), follows, now, now});
      });
}

bool Streams::Stream::is_repeat(int64_t at) {
  return phase == Phase::replaying && (at < to_skip.at || (at == to_skip.at && to_skip.items_at_that_time-- > 0));
}

bool Streams::Stream::take(const Json& frame, Time now) {
  const bool is_log = frame["type"] == "log_batch";
  const bool begins_replay = frame["reset"].is_true();
  const bool is_replay = begins_replay || !frame["replay_done"].is_null();
  if (is_replay) progress_at = now;
  if (phase == Phase::awaiting_replay && begins_replay) {
    phase = Phase::replaying;
    to_skip = sent;
  }
  if (phase != (is_replay ? Phase::replaying : Phase::live)) return true;

  std::string lines;
  for (const Json& item : frame[is_log ? "lines" : "ticks"].items()) {
    const int64_t at = item["at"].integer();
    if (is_repeat(at)) continue;
    sent = {at, at == sent.at ? sent.items_at_that_time + 1 : 1};
    lines += item.dump() + "\n";
  }
  if (frame["replay_done"] != false) phase = Phase::live;
  if (!lines.empty()) written_at = now;
  return outlet.write(lines) && (follows || phase != Phase::live);
}

// With a space, which to any reader of lines is only the start of the next.
bool Streams::Stream::keep_alive(Time now) {
  if (now < written_at + kLongestSilence) return outlet.write("");
  written_at = now;
  return outlet.write(" ");
}

void Streams::end_if(const std::function<bool(Stream&)>& is_over) {
  streams_.remove_if([&](Stream& stream) {
    if (!is_over(stream)) return false;
    stream.outlet.end();
    return true;
  });
}

void Streams::end_where(const std::function<bool(const std::string&, const std::string&)>& unwanted) {
  end_if([&](const Stream& stream) { return unwanted(stream.server.app, stream.credential); });
}

void Streams::renew() {
  const Time now = service_.context.now();
  end_if([&](Stream& stream) {
    const bool stuck = stream.phase != Phase::live && now > stream.progress_at + kReplayPatience;
    const bool server_left = !service_.switchboard.owner_of(stream.server);
    return stuck || server_left || !stream.keep_alive(now);
  });

  std::map<std::pair<service::Address, std::string>, const Stream*> neediest;
  for (const Stream& stream : streams_) {
    const Stream*& chosen = neediest[{stream.server, stream.source.dump()}];
    if (chosen == nullptr || stream.phase == Phase::awaiting_replay) chosen = &stream;
  }
  for (const auto& [lease, stream] : neediest) {
    service_.switchboard.ask(stream->server, lease_for(stream->source, stream->phase == Phase::awaiting_replay),
                             nullptr);
  }
}

}  // namespace fleet::api
