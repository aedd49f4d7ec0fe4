#pragma once

#include "service/matchmaker/ticket.h"
#include "service/players/settings.h"
#include "wire/requests.h"

// What a player may ask for, which is less than a backend may.
namespace fleet::players {

void check_hold(const Field& body, const std::string& player, const wire::HoldSeats& hold);
matchmaker::Ticket read_ticket(const Field& body, const std::string& player, const TokenSettings& settings);

}  // namespace fleet::players
