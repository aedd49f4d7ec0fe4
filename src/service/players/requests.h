#pragma once

#include "service/matchmaker/ticket.h"
#include "service/players/settings.h"
#include "wire/requests.h"

// What a player may ask for, which is less than a backend may. Each makes the request that player's own.
namespace fleet::players {

void restrict_hold(const Field& body, const std::string& player, wire::HoldSeats& hold);
void restrict_ticket(const Field& body, const std::string& player, const TokenSettings& settings,
                     matchmaker::Ticket& ticket);

}  // namespace fleet::players
