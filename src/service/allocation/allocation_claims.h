#pragma once

#include <list>

#include "service/registry/agent_gateway.h"

namespace fleet::service {

// One try at a grant on one server: an allocation, a backfill or a hold.
struct AllocationClaim {
  std::string id;
  ServerId server;
  wire::Claims amounts;  // Of the counters that it takes.
  Json answer;           // What its callers are told, once it is confirmed.
  Millis replay_for{};
  std::vector<TicketId> tickets;
  std::string hold_key;  // For a hold, the name of the key that it is under.
  bool is_private = false;
  bool is_quick_join = false;  // A hold whose id is ours, so that no caller can want it again.
  bool needs_receipt = false;  // No status can show it. Only its agent's reply does, which completes the answer.
  bool is_confirmed = false;   // From then on only its id and its answer are stored.
  std::string era;             // The store's, when it was claimed.

  static void fields(auto& self, auto& field) {
    field("confirmed", self.is_confirmed)("id", self.id)("answer", self.answer);
    if (self.is_confirmed) return;
    field("server", self.server)("claims", self.amounts)("replay_ms", self.replay_for);
    field.or_absent("needs_receipt", self.needs_receipt)("tickets", self.tickets)("hold_key", self.hold_key);
    field("private", self.is_private)("era", self.era).or_absent("quick_join", self.is_quick_join);
  }

  // An allocation, of which only its caller is ever told. Tickets are polled, and a hold runs out by itself.
  bool needs_caller() const { return tickets.empty() && hold_key.empty(); }
};

// One key, one match. A grant whose reply was lost may be running, and no agent can know about another. So:
//   1. the key is claimed in the store, with the id and the server, before anything is sent;
//   2. the claim ends by one compare-and-set, as confirmed or as released, and callers are told only of the first;
//   3. a claim that is released without a refusal leaves a tombstone, and a grant that shows up under one is ended;
//   4. an allocation is sent and confirmed only while a caller waits for it, and is released if no caller comes back;
//   5. a claim that somebody waits for is released after some seconds of silence, so that they get another server;
//   6. a claim from an earlier era of the store may have been confirmed, and its callers told, by a write that is lost.
//      So it is confirmed if its agent has the grant, it is not released in haste, and it never leaves a tombstone;
//   7. a match that its game must load is no grant until it is loaded. Its agent limits that wait, and is asked each
//      second meanwhile, so that a load is not taken for silence.
class AllocationClaims {
 public:
  static constexpr Millis kSoon = 1s;           // A claim that takes longer has met with trouble.
  static constexpr Millis kTimeout = 8s;        // For a call: it outlasts one silent server, and then tries the next.
  static constexpr Millis kAbandonAfter = 60s;  // One that nobody waits for.
  static constexpr Millis kAbandonInheritedAfter = 10min;  // As long as a server that is cut off is remembered.

  // Adds to the transaction that ends a claim. False means that it must not be confirmed.
  using Settling =
      std::function<bool(const std::string& app, const AllocationClaim& claim, bool confirmed, Transaction& writes)>;
  using Over = std::function<void(const std::optional<Error>& refusal)>;

  AllocationClaims(Context& context, Instances& instances, AgentGateway& gateway, RequestRouter& router,
                   RollCall& roll_call);

  static Key key(const std::string& app, const std::string& name) { return schema::kClaims.key(app, name); }

  bool is_open(const Key& key) const { return open_.contains(key); }
  bool is_loading(const Key& key) const { return is_open(key) && open_.at(key).is_loading; }
  std::optional<AllocationClaim> confirmed(const Key& key) const;
  // It runs, but may yet be ended as abandoned.
  bool is_in_doubt(const PeerAddress& server, const AllocationId& id) const;
  std::optional<Key> starting_session(const PeerAddress& server) const;  // An open claim that should end soon.
  size_t open_count() const { return open_.size(); }
  size_t open_matches(const std::string& app) const;

  // For a key that is neither open nor confirmed. `writes` may hold more that must happen with it, or not at all.
  void begin(const Key& key, AllocationClaim claim, wire::Request request, Transaction writes = {});

  // Instead, for a grant that `decision` makes by itself, with no agent to ask.
  void grant(const Key& key, const AllocationClaim& claim, Transaction decision, store::Store::Done done);

  // Calls back when the open claim has ended, or else at the deadline. The refusal is the agent's, `lost` if we gave
  // up, or `not_loaded`.
  void await(const Key& key, Time deadline, Over over, std::function<bool()> is_waiting = Caller().is_waiting);

  // For an instance that stops: callers who wait for a load are told `shutting_down`, and can ask another.
  void stop_waiting_for_loads();

  void on_settling(Settling settling) { settling_ = std::move(settling); }

 private:
  // A claim's silence is counted in our looks at it, so that our own pause, or the store's, is not held against it.
  static constexpr Millis kLookPeriod = 1s;
  static constexpr int kLooksToSuspect = 2;
  static constexpr int kLooksToProbe = 3;
  static constexpr int kLooksToGiveUp = 6;  // By then the roll call has found the servers that are silent with it.

  struct Waiter {
    explicit Waiter(Scheduler& scheduler) : deadline(scheduler) {}
    Timer deadline;
    Over over;
    std::function<bool()> is_waiting;
  };

  struct Open {
    AllocationClaim claim;
    Time since;            // Or since it was last known to be loading.
    int64_t revision = 0;  // 0 while our claim is on its way to the store.
    bool settling = false;
    bool probing = false;
    bool is_given_up = false;
    bool is_loading = false;  // When we last heard.
    int looks = 0;
    std::optional<Error> refusal;
    std::list<Waiter> waiters;
    Time granted_at = kNever;  // When we learnt that the agent has it.

    bool has_waiter() const;
    bool is_wanted() const { return !claim.needs_caller() || has_waiter(); }
    bool is_shown_by(const Server* server) const;
  };

  enum class Verdict : uint8_t { confirm, refused, abandon };

  Open* find(const Key& key, const std::string& id);
  bool is_inherited(const Open& open) const { return open.claim.era != context_.store.era(); }
  void open(const Key& key, AllocationClaim claim, int64_t revision);
  void close(const Key& key);
  static void add_confirmation(const Key& key, const AllocationClaim& claim, Transaction& writes);
  void read_record(const Key& key);
  void send(const Key& key, const AllocationClaim& claim, const wire::Request& request);
  void replied(const Key& key, const std::string& id, const Json& receipt);
  void granted(const Key& key, const std::string& id);
  void refused(const Key& key, const std::string& id, const Error& refusal);
  void probe(const Key& key, Open& open);
  void probed(const Key& key, Open& open, const wire::Reply& reply);
  void note_loading(Open& open);
  void follow_load(const Key& key, Open& open, const Server* server);
  void follow_loads(const PeerAddress& server);
  void settle(const Key& key, const std::string& id, Verdict verdict);
  void settle_from_status(const PeerAddress& server, bool in_hello);
  void end_abandoned(const PeerAddress& server);
  bool is_awaited(const Key& key, const Open& open) const;
  bool is_ours_to_ask(const Key& key, const Open& open) const;
  void chase();
  void chase_unanswered(const Key& key, Open& open);

  Context& context_;
  Instances& instances_;
  AgentGateway& gateway_;
  RequestRouter& router_;
  RollCall& roll_call_;
  Settling settling_;
  bool is_stopping_ = false;
  std::map<Key, Open> open_;
  std::set<std::pair<PeerAddress, Key>> by_server_;
  Timer chase_{context_.scheduler};
};

}  // namespace fleet::service
