#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

namespace fleet::service {

enum class Scope : uint8_t { agent, allocate, manage, read, deploy, node, heartbeat };
inline constexpr std::array<std::string_view, 7> kScopes = {"agent",  "allocate", "manage",   "read",
                                                            "deploy", "node",     "heartbeat"};

// Who is calling. The API works it out once, from the request's token, and nothing in a body can change it.
struct Principal {
  enum class Kind : uint8_t { nobody, player, token };  // A token is one that Discovery's config lists.

  Kind kind = Kind::nobody;
  std::string app;
  std::string name;        // The player's id, or the token's name for logs and metrics.
  std::string credential;  // The SHA-256 of a listed token.
  std::vector<Scope> scopes;
  bool is_trusted = false;  // False for the public, and for an open app's heartbeat token, which ships in its game.
  bool has_certificate = false;  // In place of a token.
  std::string machine;           // For a rented machine's token, which is good for that node alone.
  std::string server;            // Likewise for a launch's.
  std::string address;           // Where it calls from, if it is the public or sends heartbeats.

  static Principal backend_of(std::string app) {
    return {.kind = Kind::token, .app = std::move(app), .scopes = {Scope::allocate}, .is_trusted = true};
  }

  static constexpr std::string_view kUnnamed = "(unnamed)";

  // For the record of a change. A token with no name is told from others by the start of its hash.
  std::string as_actor() const { return name == kUnnamed ? "(unnamed " + credential.substr(0, 8) + ")" : name; }

  bool is_player() const { return kind == Kind::player; }
  bool has(Scope scope) const { return std::ranges::count(scopes, scope) > 0; }

  // Tickets and holds name their owner: a player's id, or nothing for the studio, which may reach them all.
  std::string as_owner() const { return is_player() ? name : ""; }
  bool may_reach(std::string_view owner) const { return is_player() ? owner == name : kind == Kind::token; }
};

}  // namespace fleet::service
