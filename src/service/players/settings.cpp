#include "service/players/settings.h"

#include "wire/status.h"

namespace fleet::players {

Settings read_settings(const Field& app) {
  constexpr size_t kMaxKeys = 8;
  const Field tokens = app["playerTokens"];
  const Field heartbeat = app["heartbeat"];
  tokens.allow_only({"anonymous", "publicKeys", "attributes", "maxTickets"});
  heartbeat.allow_only({"open", "probe", "privateAddresses", "maxServers", "maxPerAddress"});
  const auto count = [](const Field& field, size_t usual, int64_t most) {
    return static_cast<size_t>(field.integer_or(static_cast<int64_t>(usual), 0, most));
  };

  Settings read;
  // An app that game clients or their hosts call has a server browser, unless it says otherwise.
  read.has_public_list = app["publicList"].boolean_or(tokens || heartbeat);
  read.tokens.anonymous = tokens["anonymous"].boolean_or(false);
  read.tokens.takes_signed = static_cast<bool>(tokens["publicKeys"]);
  for (const Field& key : tokens["publicKeys"].items(kMaxKeys)) read.tokens.keys.push_back(read_public_key(key));
  for (std::string& name : tokens["attributes"].texts(wire::kMaxAttributes, kMaxIdLength)) {
    read.tokens.attributes.insert(std::move(name));
  }
  read.tokens.max_tickets = count(tokens["maxTickets"], read.tokens.max_tickets, 50'000);

  read.heartbeat.is_open = heartbeat["open"].boolean_or(false);
  if (heartbeat["probe"]) read.heartbeat.probe = heartbeat["probe"].choice<Probe>(kProbes);
  if (read.heartbeat.is_open) read.heartbeat.probe = Probe::udp_echo;
  read.heartbeat.private_addresses = heartbeat["privateAddresses"].boolean_or(false);
  read.heartbeat.max_servers = count(heartbeat["maxServers"], read.heartbeat.max_servers, 50'000);
  read.heartbeat.max_from_one_address = count(heartbeat["maxPerAddress"], read.heartbeat.max_from_one_address, 50'000);
  return read;
}

}  // namespace fleet::players
