// fleet-bench: one table, each row beside a baseline from the same run.

#include <malloc.h>
#include <openssl/ssl.h>
#include <algorithm>
#include <iostream>

#include "cli/command_line.h"
#include "io/process.h"
#include "tools.h"

int main(int argc, char** argv) {
  using namespace fleet;
  io::prepare_process();
  io::raise_open_file_limit();
  mallopt(M_ARENA_MAX, 16);  // Our threads stand for machines, which do not wait for one another's heap.
  // As the programs do. Or this machine's openssl.cnf would choose the curve, and one may cost ten times another.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);

  std::string peer;
  std::vector<std::string> parts;
  cli::CommandLine line("fleet-bench", "Measures the programs that stand beside it.",
                        "Examples:\n  fleet-bench --peer ./sdk-server sidecar");
  line.option("--peer", "PATH", peer, "Another sidecar, which takes Agones's --local, --http-port and --grpc-port");
  line.arguments(
      "PART", parts,
      "sidecar, grpc, hosts, wrapping, node, builds, push, large-builds, silence, buffers, discovery, history, "
      "public, readers, tls, churn, turns, queues, waiting, store, cluster or cores; default: all");
  if (const auto status = line.parse(argc, argv)) return *status;
  if (!parts.empty() && parts.front() == "agents") {
    bench::play_agents({parts.begin() + 1, parts.end()});
    return 0;
  }
  const auto wanted = [&](const char* part) { return parts.empty() || std::ranges::count(parts, part) > 0; };

  std::cout << "| | Measured | Baseline | Ratio | Target |" << (peer.empty() ? "" : " Peer |")
            << "\n|---|---|---|---|---|" << (peer.empty() ? "" : "---|") << '\n';
  if (wanted("sidecar")) bench::measure_sidecar(peer);
  if (wanted("grpc")) bench::measure_grpc(peer);
  if (wanted("hosts")) bench::measure_other_hosts();
  if (wanted("wrapping")) bench::measure_wrapping();
  if (wanted("node")) bench::measure_node();  // Before 10,000 agents have made our own fork slow.
  if (wanted("builds")) bench::measure_builds();
  if (wanted("push")) bench::measure_allocations_in_a_push();
  if (wanted("large-builds")) bench::measure_large_builds();
  if (wanted("silence")) bench::measure_silent_machine();
  if (wanted("buffers")) bench::measure_buffers();
  if (wanted("discovery")) bench::measure_discovery();
  if (wanted("history")) bench::measure_history();
  if (wanted("public")) bench::measure_public();
  if (wanted("readers")) bench::measure_readers();
  if (wanted("tls")) bench::measure_tls();
  if (wanted("churn")) bench::measure_churn();
  if (wanted("turns")) bench::measure_turns();
  if (wanted("queues")) bench::measure_queues();
  if (wanted("waiting")) bench::measure_waiting();
  if (wanted("store")) bench::measure_store();
  if (wanted("cluster")) bench::measure_cluster();
  if (wanted("cores")) bench::measure_cores();
}
