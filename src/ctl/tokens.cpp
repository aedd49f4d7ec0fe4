// fleetctl token new.

#include <algorithm>

#include "ctl/request.h"
#include "io/process.h"
#include "net/sha256.h"

namespace fleet::ctl {

namespace {

constexpr auto kScopeChoices = "agent, allocate, manage, read, deploy, node or heartbeat";

struct NewToken {
  std::vector<std::string> scopes;
  std::string name;

  void declare(CommandLine& line) {
    line.repeated("--scope", "SCOPE", scopes, kScopeChoices);
    line.option("--name", "TEXT", name, "For Discovery's logs and metrics");
  }

  Result<> run(const GlobalFlags& flags) const {
    constexpr std::array kScopes = {"agent", "allocate", "manage", "read", "deploy", "node", "heartbeat"};
    if (scopes.empty()) return usage(cat("say what it is for: --scope ", kScopeChoices));
    for (const std::string& scope : scopes) {
      if (std::ranges::count(kScopes, scope) == 0) return usage(cat("--scope ", scope, ": use ", kScopeChoices));
    }
    // PingCore's SDK for self-hosted servers sends no other kind.
    const std::string token = (std::ranges::count(scopes, "heartbeat") > 0 ? "dsc_" : "") + io::random_secret();
    Json entry{{"sha256", net::sha256_hex(token)}, {"scopes", scopes}};
    if (!name.empty()) entry.add("name", name);
    return show(Json{{"token", token}}.merge(entry), flags.output,
                cat("The token, which is shown only now:\n  ", token,
                    "\nAdd this to an app's \"tokens\" in Discovery's config:\n  ", entry.dump(), "\n"));
  }
};

}  // namespace

void add_tokens(CommandGroup& commands) {
  commands.add_group("token", "Make tokens").add<NewToken>("new", "Make one, with its entry for Discovery's config");
}

}  // namespace fleet::ctl
