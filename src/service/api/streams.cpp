#include "service/api/streams.h"

namespace fleet::api {

namespace {

Json lease_for(const std::string& source, const std::string& replay_id) {
  if (source.empty()) return {{"type", "watch_resources"}, {"replay", !replay_id.empty()}};
  return {{"type", "watch_logs"}, {"source", source}, {"replay_id", Json::or_null(replay_id)}};
}

}  // namespace

Streams::Streams(service::Service& service) : service_(service), renewal_(service.context.scheduler) {
  service.switchboard.on_feed([this](const service::Address& from, const Json& frame) { feed(from, frame); });
  renewal_.every(kRenewal, [this] { renew(); });
}

void Streams::open(const Call& call, std::string log_source, bool follows) {
  if (streams_.size() >= kMaxStreams) return call.answer(Error{"too many streams are open", "rate_limited"});
  const std::string id = service_.context.random.uuid();
  const Json lease = lease_for(log_source, id);
  // The lease's acknowledgement comes ahead of the first batch, so the stream is there for it.
  service_.switchboard.ask(call.address(), lease,
                           [this, call, id, source = std::move(log_source), follows](const wire::Reply& leased) {
                             if (!leased) return call.answer(leased);
                             call.exchange->begin_stream("application/x-ndjson");
                             streams_[id] = {call.exchange, call.address(), source, follows, service_.context.now()};
                           });
}

// False once the stream is over.
bool Streams::pass_on(const std::string& id, Stream& stream, const Json& frame) {
  const bool is_log = frame["type"] == "log_batch";
  const bool own_replay = is_log ? frame["replay_id"].text() == id : frame["reset"].is_true();
  if (!own_replay && (!stream.replayed || !frame["replay_id"].is_null())) return true;

  // A lease that starts anew replays to everyone, and ticks have no replay of their own.
  const bool may_repeat = !is_log || (!own_replay && !frame["replay_done"].is_null());
  const int64_t sent_until = stream.newest;
  std::string lines;
  for (const Json& item : frame[is_log ? "lines" : "ticks"].items()) {
    if (may_repeat && item["at"].integer() <= sent_until) continue;
    stream.newest = item["at"].integer();
    lines += item.dump() + "\n";
  }
  stream.replayed = stream.replayed || frame["replay_done"] != false;
  return stream.exchange->stream(lines) && (stream.follows || !stream.replayed);
}

void Streams::feed(const service::Address& from, const Json& frame) {
  for (auto entry = streams_.begin(); entry != streams_.end();) {
    auto& [id, stream] = *entry;
    const bool wanted = stream.server == from && stream.source == frame["source"].text();
    if (wanted) stream.progress_at = service_.context.now();
    if (!wanted || pass_on(id, stream, frame)) {
      ++entry;
    } else {
      stream.exchange->end_stream();
      entry = streams_.erase(entry);
    }
  }
}

void Streams::renew() {
  std::set<std::pair<service::Address, std::string>> leases;
  std::erase_if(streams_, [&](const auto& entry) {
    const Stream& stream = entry.second;
    const bool stuck = !stream.replayed && service_.context.now() > stream.progress_at + kReplayPatience;
    const bool server_left = service_.context.fleets[stream.server.app].find(stream.server.server) == nullptr;
    if (stuck || server_left || !stream.exchange->stream("")) {
      stream.exchange->end_stream();
      return true;
    }
    leases.emplace(stream.server, stream.source);
    return false;
  });
  for (const auto& [server, source] : leases) service_.switchboard.ask(server, lease_for(source, ""), nullptr);
}

void Streams::end_all() {
  for (const auto& [id, stream] : std::exchange(streams_, {})) stream.exchange->end_stream();
}

}  // namespace fleet::api
