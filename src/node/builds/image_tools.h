#pragma once

#include <stop_token>

#include "io/worker.h"
#include "wire/status.h"

// A node runs an image with three tools of the machine's: skopeo pulls it, umoci unpacks it into a folder that is then
// a build like any other, and bubblewrap makes that folder the root of the game's commands.
namespace fleet::node {

class ImageTools {
 public:
  using Found = std::function<void(const Result<std::string>& digest)>;

  // `games_user` is any that a game may get, or nothing for our own.
  ImageTools(io::Loop& loop, std::optional<int64_t> games_user) : loop_(loop), games_user_(games_user) {}
  ~ImageTools() { stop_.request_stop(); }

  void check();  // Now and then, so that installing them takes no restart.
  const std::string& why_unusable() const { return why_unusable_; }

  void find_digest(const std::string& image, const Found& found);

 private:
  io::Loop& loop_;
  const std::optional<int64_t> games_user_;
  std::string why_unusable_;
  Time next_trial_;  // Of bubblewrap.
  std::stop_source stop_;
  std::optional<io::Worker> worker_;
};

// How the game of an image is started.
struct ImageStart {
  std::vector<std::string> sandbox;
  std::vector<std::string> command;  // The image's own, unless the deployment has one.
  wire::ByName<std::string> env;

  // Adds the agent's --sandbox to a deployment's variables, since a command line is open to neighbours.
  void add_to(wire::ByName<std::string>& variables) const;
};

// `fetched` is the image's folder, `root` the server's copy of its files, and `data` the one other folder that it sees.
Result<ImageStart> start_of_image(const std::string& fetched, const std::string& root, const std::string& data,
                                  const std::vector<std::string>& command);

}  // namespace fleet::node
