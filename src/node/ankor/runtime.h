#pragma once

#include "net/http_server.h"
#include "node/agents/log_tail.h"
#include "node/ankor/agent_job_runner.h"
#include "node/ankor/core/extension.h"
#include "node/ankor/uploads/demos.h"
#include "node/ankor/uploads/event_journal.h"

namespace fleet::node::ankor {

// Joins the Extension to its adapters: the operator's commands, the plugins' socket, the event journal and the demos.
// It decides nothing itself.
class Runtime {
 public:
  struct Host {
    std::function<Result<net::TlsContext>(const Url&)> tls_for;
    std::function<Result<std::string>()> token;  // Called from any thread.
    AgentJobRunner::TryPrograms try_programs;
  };

  Runtime(io::Loop& loop, NodeLink& link, Agents& agents, Trash& trash, Setup setup, const Images::Start& images,
          Host host);

  LinkExtension& extension() { return extension_; }
  Result<> open_listener();  // If the node has a game of its own, or has adopted a run.

  void follow_changes(bool games_run);  // Of the slots and the config.
  void stop_posting_events() { journal_.post_to(std::nullopt); }

  uint16_t listener_port() const { return listener_ ? listener_->port() : uint16_t{0}; }
  const std::string& game_image() const { return extension_.images().game(); }
  const std::string& event_storage_problem() const { return journal_.problem(); }  // Empty if there is none.
  std::optional<LogSource> update_log() const;  // Of the latest update of the install.

 private:
  Extension::Host extension_host(const Images::Start& images);
  EventJournal::Events journal_events();
  std::optional<RunRecord> new_run() const;
  std::optional<net::TlsContext> tls_for(const Url& url) const;
  void follow_config();

  io::Loop& loop_;
  NodeLink& link_;
  const Setup setup_;
  const Host host_;
  AgentJobRunner jobs_;
  EventJournal journal_;
  Extension extension_;
  Demos demos_;
  std::unique_ptr<net::HttpServer> listener_;
  std::optional<Config> followed_config_;
};

}  // namespace fleet::node::ankor
