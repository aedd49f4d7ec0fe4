#pragma once

#include <list>

#include "base/backoff.h"
#include "service/context.h"
#include "service/history/progress.h"

namespace fleet::history {

// Sends one webhook its events, while this instance leads the webhook's app.
class WebhookSender {
 public:
  static constexpr size_t kConnections = 8;
  static constexpr size_t kMaxPendingEvents = 256;
  static constexpr size_t kMaxPendingBytes = 8 << 20;

  enum Fate : uint8_t { delivered, failed, rejected, given_up };
  static constexpr std::array<std::string_view, 4> kFates = {"delivered", "failed", "rejected", "given_up"};

  WebhookSender(io::Loop& loop, service::Context& context) : loop_(loop), context_(context) {}

  void configure(const Webhook& hook);  // What is on its way is not disturbed.
  void tend(bool leads);
  void read_soon();
  void finish();  // Sends nothing more, and saves at once whatever is answered from now on.

  Millis lag() const { return progress_ ? progress_->lag(context_.now()) : 0ms; }
  bool is_stopped() const;
  bool is_sending() const;

  std::array<uint64_t, kFates.size()> tries{};
  uint64_t gaps = 0;

 private:
  // A pending event whose text has been read from the history.
  struct Event {
    std::string body;
    Time due;  // kNever while it is being sent.
    Backoff waits{1s, 60s};
  };

  struct Connection {
    Connection(io::Loop& loop, const Webhook& hook) : client(loop, hook.url, hook.tls) {}
    net::HttpClient client;
    bool is_outdated = false;  // The config has been read again since it was made.
  };

  bool may_send() const { return progress_ && !is_finishing_ && !progress_->is_stopped(hook_); }
  void note(Level level, std::string_view text) const;
  void save();
  void save_soon();
  void read();
  void take(store::Seq after, const store::ScanResult& scan_result);
  void send();
  void answered(store::Seq seq, const std::string& fingerprint, const Result<net::HttpAnswer>& answer);
  void note_problem(const std::string& problem);

  io::Loop& loop_;
  service::Context& context_;
  const Time added_at_ = context_.now();
  Webhook hook_;
  std::optional<Progress> progress_;  // Nothing while another instance delivers.
  bool is_new_ = false;
  bool is_finishing_ = false;
  std::list<Connection> connections_;
  std::shared_ptr<bool> scanning_;
  std::map<store::Seq, Event> events_;
  bool is_unreachable_ = false;
  std::string problem_;
  Time noted_at_;
  Time saved_at_;
  Timer reading_{loop_};
  Timer retry_{loop_};
  Timer saving_{loop_};
};

}  // namespace fleet::history
