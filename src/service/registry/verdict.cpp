#include "service/registry/verdict.h"

#include "base/text.h"

namespace fleet::service {

namespace {

bool is_felt(const wire::Spell& spell, Millis measured) {
  return spell.longest >= Verdict::kLeastSpell ||
         (spell.total >= Verdict::kLeastTotal && spell.total * 100 >= measured * Verdict::kLeastTotalPercent);
}

std::string when(const wire::Spell& spell) {
  using std::chrono::round;
  const std::string from = rfc3339(std::chrono::floor<Seconds>(spell.longest_from));
  const int64_t total = round<Seconds>(spell.total).count();
  const int64_t longest = round<Seconds>(spell.longest).count();
  if (total == longest) return cat("for ", total, " s from ", from);
  return cat("for ", total, " s in all, and for ", longest, " s on end from ", from);
}

std::string_view until_its_end(const wire::MatchReport& ended) {
  if (ended.outcome != wire::MatchOutcome::crashed) return "";
  if (ended.exit && ended.exit->reason == wire::ExitReason::start_timeout) return " before the game failed to load it";
  const bool has_hung = ended.exit && ended.exit->reason == wire::ExitReason::unhealthy;
  return has_hung ? " before the game failed its health check" : " before the game crashed";
}

std::vector<std::string> unseen_in(const wire::MatchUsage& usage) {
  std::vector<std::string> unseen;
  if (!usage.cpu) unseen.emplace_back("its CPU or memory");
  if (!usage.waited) unseen.emplace_back("its threads");
  if (!usage.dropped_packets) unseen.emplace_back("a UDP socket on its ports");
  return unseen;
}

}  // namespace

Verdict Verdict::on(const wire::MatchReport& ended) {
  Verdict verdict;
  std::vector<std::string> sentences;
  const auto find = [&](MatchTrouble trouble, std::string sentence) {
    if (!verdict.trouble) verdict.trouble = trouble;
    sentences.push_back(std::move(sentence));
  };
  if (ended.exit && ended.exit->reason == wire::ExitReason::oom) {
    find(MatchTrouble::out_of_memory, "The game ran out of memory.");
  }
  if (const auto& usage = ended.usage) {
    if (is_felt(usage->starved, usage->measured)) {
      find(MatchTrouble::starved, cat("The game lacked a core ", when(usage->starved), "."));
    }
    if (is_felt(usage->thread_full, usage->measured)) {
      find(MatchTrouble::thread_full, cat("The game's busiest thread was full ", when(usage->thread_full), "."));
    }
    if (is_felt(usage->dropping, usage->measured)) {
      find(MatchTrouble::dropped_packets, cat("The game's sockets dropped packets ", when(usage->dropping), "."));
    }
    if (usage->leaked_mb > 0) {
      find(MatchTrouble::leak, cat("The game's memory grew by ", usage->leaked_mb, " MB, and did not level off."));
    }
    if (!verdict.trouble) sentences.push_back(cat("Nothing was seen wrong with the server", until_its_end(ended), "."));
    if (const auto unseen = unseen_in(*usage); !unseen.empty()) {
      sentences.push_back(cat("The agent could not see ", join(unseen, ", nor "), "."));
    }
    if (usage->is_shared) sentences.emplace_back("The server had other matches too, and the figures are of them all.");
  }
  verdict.words = join(sentences, " ");
  return verdict;
}

}  // namespace fleet::service
