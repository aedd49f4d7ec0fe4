#pragma once

#include <map>

#include "service/history/webhook.h"
#include "service/schema.h"

namespace fleet::history {

// How far a webhook has come, as the store keeps it. Any instance can go on from it, or tell an operator of it.
struct Progress {
  static constexpr int kFormat = 1;
  static constexpr Millis kGiveUpAfter = 24h;

  // Every event up to here is done with, but for those that are pending.
  store::Seq read_through = 0;
  std::map<store::Seq, Time> pending;  // With when each was first refused, or kNever.

  // The latest run of events that were given up, each within a day of the one before.
  int64_t given_up = 0;
  store::Seq last_given_up = 0;
  Time given_up_at;

  std::string stopped_for;  // The fingerprint that the webhook had when it answered 410.

  static store::Key key(const Webhook& hook) { return schema::kWebhookProgress.key(hook.app, hook.name); }
  static std::optional<Progress> load(const store::Store& store, const Webhook& hook);  // Nothing for a new webhook.

  bool is_stopped(const Webhook& hook) const { return stopped_for == hook.fingerprint; }
  Millis lag(Time now) const;
  bool note_refusal(store::Seq event, Time now);  // Answers whether that gives the event up.

  // What an operator should know. Each is the end of a sentence whose subject is the webhook.
  std::vector<std::string> concerns(const Webhook& hook, Time now) const;
};

Json to_json(const Progress& progress);
void from_json(const Json& record, Progress& progress);

inline constexpr std::string_view kStoppedWords =
    "has answered 410, and is sent nothing until you change its url or raise its generation in Discovery's config";

}  // namespace fleet::history
