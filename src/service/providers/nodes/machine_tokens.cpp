#include "service/providers/nodes/machine_tokens.h"

namespace fleet::nodes {

using wire::MachineToken;

namespace {

constexpr size_t kDigitsOfOwner = 4;
constexpr size_t kDigitsOfProof = 16;

}  // namespace

std::string MachineTokens::prefix_of(const std::string& app, const planner::MachineGroup& group) const {
  return cat(group.name, "-", crypto_.hash(cat(app, " ", group.discovery_url)).substr(0, kDigitsOfOwner), "-");
}

bool MachineTokens::could_be_ours(const std::string& app, const planner::MachineGroup& group,
                                  const wire::NodeId& name) const {
  const std::string prefix = prefix_of(app, group);
  return name.str().starts_with(prefix) &&
         is_word(name.str().substr(prefix.size()), "-", kDigitsOfProof, kDigitsOfProof);
}

MachineTokens::Issued MachineTokens::issue(const std::string& app, const planner::MachineGroup& group) const {
  const std::string secret = crypto_.make_secret();
  planner::Machine machine{.group = group.name,
                           .created_at = context_.now(),
                           .is_spot = group.place.is_spot,
                           .join_hash = crypto_.hash(secret),
                           .salt = crypto_.make_secret()};
  machine.token_hash = crypto_.hash(crypto_.hash(machine.salt + secret));
  const std::string name = prefix_of(app, group) + machine.token_hash.substr(0, kDigitsOfProof);
  return {wire::NodeId(name), std::move(machine), {MachineToken::kToJoin, app, name, secret}};
}

const planner::Machine* MachineTokens::find(const MachineToken& token) const {
  return cache_.all().contains(token.app) ? cache_[token.app].find_machine(wire::NodeId(token.machine)) : nullptr;
}

void MachineTokens::join(std::string_view token, const std::string& attempt,
                         const std::function<void(const Result<std::string>&)>& done) {
  const Error refusal{"that token is unknown, or has been used", "not_found"};
  const auto given = MachineToken::parse(MachineToken::kToJoin, token);
  if (!given) return done(refusal);

  const store::Key key = schema::kMachines.key(given->app, given->machine);
  const auto spend = [this, key, given = *given, attempt, refusal](store::Transaction& writes) -> Result<std::string> {
    const planner::Machine* known = find(given);
    if (known == nullptr || known->join_hash != crypto_.hash(given.secret)) return refusal;
    const bool is_unused = known->join_attempt.empty() || known->join_attempt == attempt;
    if (known->state() != planner::MachineState::booting || !is_unused) return refusal;
    planner::Machine machine = *known;
    machine.join_attempt = attempt;
    schema::kMachines.put(writes, key, machine, store::kForever);
    return MachineToken{MachineToken::kOwn, given.app, given.machine, crypto_.hash(machine.salt + given.secret)}.str();
  };
  store::update(context_.store, key, spend, done);
}

Result<MachineTokens::Holder> MachineTokens::holder_of(std::string_view own_token) const {
  const auto token = MachineToken::parse(MachineToken::kOwn, own_token);
  const planner::Machine* machine = token ? find(*token) : nullptr;
  if (machine == nullptr) return Error{"neither the store nor any list has shown that machine", "not_found"};
  const std::string hash = crypto_.hash(token->secret);
  const bool is_its_own =
      machine->is_adopted ? token->machine.ends_with(hash.substr(0, kDigitsOfProof)) : hash == machine->token_hash;
  if (!is_its_own) return Error{"that is not its token"};
  return Holder{token->app, wire::NodeId(token->machine), machine->is_gone()};
}

}  // namespace fleet::nodes
