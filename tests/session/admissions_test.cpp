// Player sessions and loading, under seeded calls.

#include <gtest/gtest.h>

#include "session/ledger.h"
#include "wire/matches.h"

namespace fleet::session {
namespace {

class Doorman {
 public:
  static constexpr int64_t kSeats = 6;

  explicit Doorman(uint64_t seed) : random_(seed) {
    ledger_.counters().declare({{"players", kSeats}, {"sessions", 1}});
    ledger_.follow({.load_timeout = 1h, .is_led_by_host = true});
    roster_ = issue(random_.between(0, 3), kNever);
    EXPECT_TRUE(ledger_.allocate({match_, {{"sessions", 1}}, {}, false, roster_}, false, now_));
  }

  void act() {
    switch (random_.between(0, 9)) {
      case 0: load(); break;
      case 1: hold(); break;
      case 2: release(); break;
      case 3: remove(); break;
      case 4: now_ += Seconds(random_.between(0, 20)); break;
      case 5: backfill(); break;
      case 6: hold_again(); break;
      default: accept();
    }
    ledger_.tracked().ids = std::make_shared<wire::Values>(ledger_.admissions().present_players());
    ledger_.advance(now_);
  }

  // Everyone who is in, or could still come in.
  int64_t promised() const {
    return std::ranges::count_if(passes_, [&](const Pass& one) { return one.is_in || now_ < one.good_until; });
  }

 private:
  struct Pass {
    std::string id;
    Time good_until;
    bool is_in = false;
  };

  wire::PlayerSessions issue(int64_t count, Time good_until) {
    wire::PlayerSessions sessions = wire::make_player_sessions(wire::name_party({}, count, random_.uuid()), random_);
    for (const wire::PlayerSession& one : sessions) passes_.push_back({one.id, good_until});
    return sessions;
  }

  void limit(const wire::PlayerSessions& sessions, Time good_until) {
    for (const wire::PlayerSession& one : sessions) {
      Pass& pass = *std::ranges::find(passes_, one.id, &Pass::id);
      pass.good_until = std::min(pass.good_until, good_until);
    }
  }

  Pass* any_pass() { return passes_.empty() ? nullptr : &passes_[random_.between(0, std::ssize(passes_) - 1)]; }

  void load() {
    EXPECT_TRUE(ledger_.loaded(match_, now_));
    is_loaded_ = true;
    limit(roster_, now_ + wire::kJoinerTimeout);
  }

  // The first takes the match's own id, as a player might choose to.
  void hold() {
    wire::HoldSeats request{.id = ReservationId(holds_.empty() ? match_.str() : random_.uuid()),
                            .seats = random_.between(1, 3),
                            .ttl = Seconds(random_.between(5, 60))};
    request.player_sessions = issue(request.seats, now_ + request.ttl);
    if (!ledger_.reserve(request, false, now_)) return limit(request.player_sessions, now_);
    EXPECT_TRUE(is_loaded_);
    holds_.push_back(std::move(request));
  }

  // As after a reply that was lost. Nobody has been told of the first try.
  void hold_again() {
    if (holds_.empty()) return;
    wire::HoldSeats& last = holds_.back();
    const Hold* live = ledger_.find_hold(last.id);
    if (live == nullptr || live->arrived > 0) return;
    limit(last.player_sessions, now_);
    last.player_sessions = issue(last.seats, live->expires_at);
    EXPECT_TRUE(ledger_.reserve(last, false, now_));
  }

  void backfill() {
    std::ignore = ledger_.publish({.session = match_, .open_seats = 1, .ttl = 60s}, true, now_);
    const wire::Backfill request{AllocationId(random_.uuid()), match_, 1, {}, issue(1, now_ + wire::kJoinerTimeout)};
    if (!ledger_.backfill(request, false, now_)) limit(request.player_sessions, now_);
  }

  void release() {
    if (holds_.empty()) return;
    const wire::HoldSeats& chosen = holds_[random_.between(0, std::ssize(holds_) - 1)];
    ledger_.release({chosen.id});
    limit(chosen.player_sessions, now_);
  }

  void accept() {
    Pass* pass = any_pass();
    if (pass == nullptr) return;
    const bool is_good = now_ < pass->good_until;
    EXPECT_EQ(static_cast<bool>(ledger_.accept_player(pass->id)), is_good);
    pass->is_in = pass->is_in || is_good;
    pass->good_until = now_;
  }

  void remove() {
    Pass* pass = any_pass();
    if (pass == nullptr) return;
    std::ignore = ledger_.remove_player(pass->id, now_);
    *pass = {pass->id, now_};
  }

  const AllocationId match_{"match"};
  Random random_;
  Time now_{1'790'000'000s};
  Ledger ledger_;
  bool is_loaded_ = false;
  wire::PlayerSessions roster_;
  std::vector<wire::HoldSeats> holds_;
  std::vector<Pass> passes_;
};

TEST(Admissions, EachIdAdmitsOnceWhileItIsGoodAndNoSeatIsSoldTwice) {
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    SCOPED_TRACE(seed);
    Doorman doorman(seed);
    for (int step = 0; step < 100; ++step) {
      doorman.act();
      ASSERT_LE(doorman.promised(), Doorman::kSeats);
    }
  }
}

TEST(Admissions, ALongMatchForgetsOnlyThoseThatAreOver) {
  Random random(1);
  Admissions admissions;
  const wire::PlayerSessions stayer = wire::make_player_sessions({"ann"}, random);
  admissions.expect(stayer, {});
  ASSERT_TRUE(admissions.accept(stayer[0].id));
  for (int round = 0; round < 3; ++round) {
    admissions.expect(wire::make_player_sessions(wire::name_party({}, 500, "gone"), random),
                      {.expected_until = Time()});
    admissions.advance(Time(1s));
  }
  EXPECT_EQ(admissions.all().size(), Admissions::kMaxOver + 1);
  EXPECT_EQ(admissions.present_players(), wire::Values{"ann"});
}

}  // namespace
}  // namespace fleet::session
