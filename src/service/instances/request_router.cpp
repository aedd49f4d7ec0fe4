#include "service/instances/request_router.h"

namespace fleet::service {

RequestRouter::RequestRouter(Context& context, Local local) : context_(context), local_(std::move(local)) {
  context.store.on_message([this](std::string_view text) {
    if (const auto message = Json::parse_envelope(text, {"frame.context"})) receive(*message);
  });
}

void RequestRouter::serve_nodes(Owner owner, Local local) {
  owner_of_node_ = std::move(owner);
  local_node_ = std::move(local);
}

std::optional<std::string> RequestRouter::owner_of(const PeerAddress& address) const {
  if (address.is_node) return owner_of_node_(address);
  const Server* server = context_.fleets[address.app].find(address.server);
  return server == nullptr ? std::nullopt : std::optional(server->connected() ? server->owner : "");
}

void RequestRouter::ask(const PeerAddress& to, const Json& frame, Peer::Replied replied, Millis timeout) {
  const std::string owner = owner_of(to).value_or("");
  const int64_t number = ++last_call_;
  PendingRequest& call = calls_.try_emplace(number, context_.scheduler).first->second;
  call.replied = std::move(replied);
  if (owner.empty()) return finish(number, offline());
  call.timeout.after(timeout, [this, number] { finish(number, lost()); });

  const std::string& self = context_.store.instance();
  if (owner == self) {
    return local_for(to)(to, frame, self, [this, number](const wire::Reply& reply) { finish(number, reply); });
  }
  send(owner, {{"do", "ask"},
               {"app", to.app},
               {"server", to.server},
               {"node", to.is_node},
               {"frame", frame},
               {"from", self},
               {"call", number}});
}

void RequestRouter::finish(int64_t number, const wire::Reply& reply) {
  if (const auto call = calls_.extract(number); call && call.mapped().replied) call.mapped().replied(reply);
}

void RequestRouter::relay(const std::string& instance, const PeerAddress& from, const Json& frame) {
  if (instance == context_.store.instance()) return fed_.emit(from, frame);
  send(instance,
       {{"do", "feed"}, {"app", from.app}, {"server", from.server}, {"node", from.is_node}, {"frame", frame}});
}

void RequestRouter::receive(const Json& message) {
  if (const auto notice = notices_.find(message["do"].text()); notice != notices_.end()) return notice->second(message);
  const PeerAddress address{message["app"].text(), ServerId(message["server"].text()), message["node"].is_true()};
  const Json& frame = message["frame"];
  if (message["do"] == "reply") return finish(frame["reply_to"].integer(), wire::read_reply(frame));
  if (message["do"] == "feed") return fed_.emit(address, frame);
  if (message["do"] != "ask") return;
  local_for(address)(address, frame, message["from"].text(),
                     [this, from = message["from"].text(), call = message["call"]](const wire::Reply& reply) {
                       send(from, {{"do", "reply"}, {"frame", wire::reply_frame(call, "", reply)}});
                     });
}

}  // namespace fleet::service
