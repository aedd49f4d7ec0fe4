// How the link answers Discovery's requests.

#include "discovery/link.h"

namespace fleet::discovery {

namespace {

using session::Server;
using wire::Reply;

Reply reply_of(const Result<>& outcome) { return outcome ? Reply() : outcome.error(); }

Error unsupported() { return {"this agent cannot do that", "unsupported_request"}; }

// The requests that are decided in one step of the server.
Reply decide(Server& server, const wire::Request& request) {
  return std::visit(Overloaded{
                        [&](const wire::Allocate& r) { return server.allocate(r); },
                        [&](const wire::Backfill& r) { return reply_of(server.backfill(r)); },
                        [&](const wire::HoldSeats& r) { return reply_of(server.reserve(r)); },
                        [&](const wire::Select& r) { return server.select(r); },
                        [&](const wire::GetReceipt& r) { return server.receipt(r.id); },
                        [&](const wire::EndSession& r) { return reply_of(server.cancel(r.id)); },
                        [&](const wire::Leave& r) { return reply_of(server.leave(r)); },
                        [&](const wire::Recycle& r) { return reply_of(server.recycle_now(r)); },
                        [&](const wire::GetStatus&) { return Reply(Json{{"status", to_json(server.status())}}); },
                        [&](const wire::Release& r) {
                          server.release(r);
                          return Reply();
                        },
                        [&](const wire::Retire& r) {
                          server.retire(r);
                          return Reply();
                        },
                        [&](const wire::SetJoinable& r) {
                          const Result<bool> live = server.set_joinable(r.record);
                          return live ? Reply(Json{{"live", *live}}) : live.error();
                        },
                        [](const auto&) { return Reply(unsupported()); },
                    },
                    request);
}

}  // namespace

void Link::answer(const Json& frame, const Respond& respond) {
  const auto read = wire::read_request(frame);
  if (!read) return respond(read.error());
  const wire::Request& request = *read;
  if (const auto* config = std::get_if<wire::SetConfig>(&request); config != nullptr && host_.configure) {
    return respond(host_.configure(config->agent_config));
  }
  if (const auto* console = std::get_if<wire::ConsoleCommand>(&request); console != nullptr && host_.run_command) {
    return host_.run_command(console->command, respond);
  }
  if (const auto* artifact = std::get_if<wire::DeleteArtifact>(&request);
      artifact != nullptr && host_.delete_artifact) {
    return respond(host_.delete_artifact(artifact->id));
  }
  if (const auto* exit = std::get_if<wire::GameExited>(&request); exit != nullptr && host_.game_exited) {
    host_.game_exited(*exit);
    return respond({});
  }
  Reply reply;
  host_.access([&](Server& server) { reply = decide(server, request); });
  if (host_.decided) host_.decided();
  respond(reply);
}

}  // namespace fleet::discovery
