// A player for the example game. It joins, and stays until the match ends or its own stdin has a line for it.
//
//   example-player IPV4 PORT ID [RESERVATION]

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <iostream>

#include "base/text.h"

namespace {

constexpr int kJoinTries = 50;
constexpr int kRetryMs = 100;

std::string receive(int socket) {
  std::array<char, 1500> datagram{};
  const ssize_t count = recv(socket, datagram.data(), datagram.size(), 0);
  return {datagram.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

bool join(int socket, const std::string& request) {
  for (int attempt = 0; attempt < kJoinTries; ++attempt) {
    send(socket, request.data(), request.size(), 0);
    pollfd answer{socket, POLLIN, 0};
    if (poll(&answer, 1, kRetryMs) <= 0) continue;
    if (const std::string verdict = receive(socket); !verdict.empty()) return verdict == "WELCOME";
    poll(nullptr, 0, kRetryMs);  // Nothing listens there yet.
  }
  return false;
}

void play(int socket) {
  std::array<pollfd, 2> inputs = {{{socket, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}};
  while (poll(inputs.data(), inputs.size(), -1) > 0) {
    if (inputs[1].revents != 0) {
      if (std::string line; std::getline(std::cin, line)) break;
      inputs[1].fd = -1;
      continue;
    }
    const std::string message = receive(socket);
    if (message == "END") return;
    if (message.starts_with("SAY ")) std::cout << fleet::printable(message.substr(4)) << '\n' << std::flush;
  }
  send(socket, "LEAVE", 5, 0);
}

}  // namespace

int main(int argc, char** argv) {
  sockaddr_in server{.sin_family = AF_INET};
  if (argc < 4 || inet_pton(AF_INET, argv[1], &server.sin_addr) != 1) {
    std::cerr << "usage: example-player IPV4 PORT ID [RESERVATION]\n";
    return 2;
  }
  server.sin_port = htons(static_cast<uint16_t>(fleet::parse_integer(argv[2]).value_or(0)));
  const int socket = ::socket(AF_INET, SOCK_DGRAM, 0);
  if (socket < 0 || connect(socket, reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0 ||
      !join(socket, fleet::cat("JOIN ", argv[3], " ", argc > 4 ? argv[4] : ""))) {
    std::cerr << argv[3] << " was not let in\n";
    return 1;
  }
  std::cout << argv[3] << " is in; Enter leaves\n" << std::flush;
  play(socket);
  return 0;
}
