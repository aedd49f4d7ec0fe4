#include "agent/credential_process.h"

#include <algorithm>

#include "agent/settings.h"
#include "base/text.h"

namespace fleet::agent {

void CredentialProcess::run(const std::vector<std::string>& arguments, const artifacts::CommandDone& done) {
  process::Command command{.arguments = arguments, .environment = process::own_environment()};
  std::erase_if(command.environment, [](std::string_view entry) {
    return std::ranges::count(kSecretVariables, entry.substr(0, entry.find('='))) > 0;
  });
  const Result<> started = command_.run(command, [this, done](const ExitStatus& status, const std::string& output) {
    timeout_.cancel();
    if (status.code != 0) return done(Error{cat("it exited with status ", status.code)});
    done(output);
  });
  // The error's code is dropped, since the uploader would blame it on the file being sent.
  if (!started) return done(Error{started.error().message});
  processes_.set_apart(command_.pid());
  timeout_.after(kTimeout, [this, done] {
    command_.kill();
    done(Error{cat("it did not finish within ", whole_seconds(kTimeout), " s")});
  });
}

}  // namespace fleet::agent
