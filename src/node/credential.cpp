#include "node/credential.h"

#include "io/secret.h"
#include "wire/machine_token.h"

namespace fleet::node {

using wire::MachineToken;

Credential::Credential(io::Loop& loop, const Settings& settings) : loop_(loop), settings_(settings) {
  if (const auto saved = io::read_secret("", path())) own_ = *saved;
}

// A disk that was copied from another rented machine has that one's token.
bool Credential::must_join(const std::string& given) const {
  const auto to_join = MachineToken::parse(MachineToken::kToJoin, given);
  const auto own = MachineToken::parse(MachineToken::kOwn, own_);
  return to_join && (!own || own->machine != to_join->machine);
}

Result<std::string> Credential::token() const {
  Result<std::string> given = settings_.token();
  if (!given || !MachineToken::parse(MachineToken::kToJoin, *given)) return given;
  return must_join(*given) ? Result<std::string>(Error{"the node has yet to join"}) : own_;
}

Result<> Credential::save() const {
  return own_.empty() ? Result<>() : io::replace_file(path(), own_, io::Lasts::a_power_cut);
}

void Credential::get(const Controller& controller, const net::TlsContext& tls, const Got& got) {
  const Result<std::string> given = settings_.token();
  if (!given || !must_join(*given)) return loop_.post([got, known = token()] { got(known); });

  const auto base = parse_url(controller.base_url());
  if (!base) return loop_.post([got, base] { got(base.error()); });
  client_.emplace(loop_, *base, tls)
      .send({.method = "POST",
             .target = cat(base->target, wire::kJoinPath),
             .headers = {{"Authorization", "Bearer " + *given}, {"Content-Type", "application/json"}},
             .body = Json{{"attemptId", settings_.identity.instance_id}}.dump(),
             .timeout = 10s,
             .max_answer_bytes = 4096},
            [this, got](const Result<net::HttpAnswer>& answer) { got(take(answer)); });
}

// No token is used before it is saved, or a restart would leave the node's servers with no node.
Result<std::string> Credential::take(const Result<net::HttpAnswer>& answer) {
  if (!answer) return answer.error();
  const auto parsed = Json::parse(answer->body);
  const Json body = parsed ? *parsed : Json();
  const std::string& token = body["token"].text();
  if (!answer->ok() || !MachineToken::parse(MachineToken::kOwn, token) || printable(token) != token) {
    return Error{cat("it cannot join (", answer->status, "): ", wire::as_detail(body["message"].text()))};
  }
  if (const Result<> saved = io::replace_file(path(), token, io::Lasts::a_power_cut); !saved) return saved.error();
  return own_ = token;
}

}  // namespace fleet::node
