#pragma once

#include "service/allocation/hold.h"
#include "service/context.h"

// A server's question whether a player who has come may have a held seat.
namespace fleet::players {

// Each is absent if the server did not ask. One that is empty names nobody.
struct Arrival {
  std::optional<std::string> server;
  std::optional<std::string> player;
};

Json verify_for_the_trusted(const service::Hold& hold, const Arrival& arrival);

// It tells nothing but yes or no, and counts the players of a hold that names none.
void admit(service::Context& context, const std::string& app, const service::Hold& hold, const Arrival& arrival,
           const service::Answered& done);

}  // namespace fleet::players
