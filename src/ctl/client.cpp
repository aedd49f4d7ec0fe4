#include "ctl/client.h"

#include <curl/curl.h>
#include <memory>

#include "base/text.h"
#include "ctl/print.h"
#include "wire/status.h"

namespace fleet::ctl {

namespace {

constexpr long kConnectSeconds = 10;
constexpr long kCallSeconds = 70;  // A console may take a minute.
constexpr long kAllocationSeconds = kCallSeconds + (3 * wire::kLongestLoad.count());
constexpr std::string_view kAppPlaceholder = "{app}";

std::string_view advice_for(long status, const Json& refusal) {
  const std::string& reason = refusal["reason"].text();
  if (status == 401) return "Set FLEET_TOKEN, or --token-file, to a token that is in Discovery's config.";
  if (status == 403) return "Make one that has it with `fleetctl token new --scope SCOPE`.";
  if (reason == "no_capacity" || reason == "no_seats") {
    return "`fleetctl servers` shows each server's state and counters.";
  }
  if (refusal["message"] == "app not found") return "Leave out --app to use the token's own.";
  if (refusal["message"] == "deployment not found") return "`fleetctl deployments` lists them.";
  if (refusal["message"] == "node not found") return "`fleetctl nodes` lists them.";
  if (refusal["message"] == "launch not found") return "`fleetctl node launches` lists them.";
  if (refusal["message"] == "backup not found") return "One is kept for a day, from a match's first live round on.";
  if (reason == "unknown_slot" || reason == "unknown_demo") return "`fleetctl node show NODE` lists them.";
  if (reason == "cs2_not_installed" || reason == "cs2_outdated") return "`fleetctl node update NODE` installs it.";
  if (refusal["message"].text().find("the node ") != std::string::npos) return "`fleetctl nodes` shows how it stands.";
  if (refusal["message"] == "match not found") return "`fleetctl matches` lists those that the history has.";
  if (status == 404 && reason != "not_kept") return "`fleetctl servers` lists the servers and their states.";
  if (reason == "config_changed") return "Nothing was saved. Read it again with `fleetctl config get`.";
  if (reason == "revision_changed") {
    return "Nothing was changed. To act on the revision that is current now, give its number to --revision.";
  }
  if (reason == "in_use") return "To end its matches too, add --force.";
  if (reason == "retiring") return "Use `fleetctl retire --undo SERVER`.";
  if (reason == "agent_push_unavailable") return "`fleetctl servers` shows whether it is connected.";
  if (reason.starts_with("console_")) return "`fleetctl logs --agent SERVER` may say why.";
  return "";
}

std::string_view advice_on(CURLcode curl_code, bool uses_tls) {
  if (curl_code == CURLE_PEER_FAILED_VERIFICATION) return "Give its CA with --ca-file.";
  if (curl_code == CURLE_SSL_CONNECT_ERROR) return "If it does not serve TLS, use http://.";
  if (!uses_tls &&
      (curl_code == CURLE_GOT_NOTHING || curl_code == CURLE_RECV_ERROR || curl_code == CURLE_UNSUPPORTED_PROTOCOL)) {
    return "If it serves TLS, use https://. If it has only restarted, ask again, with the same --key if you gave one.";
  }
  return "Check --discovery, or start one with `fleetctl dev`.";
}

struct Transfer {
  CURL* curl;
  const std::function<void(std::string_view)>& on_success;
  std::string refusal;

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static size_t receive(const char* bytes, size_t /*one*/, size_t size, Transfer* self) {
    constexpr size_t kMaxRefusalBytes = 1 << 20;
    if (self->status() == 200) {
      self->on_success({bytes, size});
    } else if (self->refusal.size() < kMaxRefusalBytes) {
      self->refusal.append(bytes, size);
    }
    return size;
  }
};

}  // namespace

Result<> Client::send(const std::string& method, std::string path, const Json& body, const std::string& if_match,
                      long timeout_seconds, const std::function<void(std::string_view)>& on_success) {
  if (const size_t at = path.find(kAppPlaceholder); at != std::string::npos) {
    if (target_.app.empty()) {
      const auto fleets = call("GET", "/api/fleets");
      if (!fleets) return fleets.error();
      for (const Json& fleet : (*fleets)["fleets"].items()) target_.app = fleet["publicId"].text();
    }
    path.replace(at, kAppPlaceholder.size(), percent_encode(target_.app));
  }
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"),
                        ("Authorization: Bearer " + target_.token).c_str()),
      curl_slist_free_all);
  if (!if_match.empty()) curl_slist_append(headers.get(), cat("If-Match: \"", printable(if_match), "\"").c_str());
  const std::string text = body.is_null() ? "" : body.dump();
  Transfer transfer{curl.get(), on_success};
  curl_easy_setopt(curl.get(), CURLOPT_URL, (target_.url + path).c_str());
  curl_easy_setopt(curl.get(), CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_USERAGENT, "fleetctl/" FLEET_VERSION);
  curl_easy_setopt(curl.get(), CURLOPT_HTTPHEADER, headers.get());
  if (target_.url.starts_with("http://127.")) curl_easy_setopt(curl.get(), CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, timeout_seconds);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, &Transfer::receive);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &transfer);
  // Even an empty one, since some balancers refuse a write that has no Content-Length.
  if (method != "GET") curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, text.c_str());
  if (!target_.ca_file.empty()) curl_easy_setopt(curl.get(), CURLOPT_CAINFO, target_.ca_file.c_str());

  if (const CURLcode code = curl_easy_perform(curl.get()); code != CURLE_OK) {
    return Error{cat(transfer.status() == 0 ? "cannot reach" : "lost", " Discovery at ", target_.url, ": ",
                     curl_easy_strerror(code), ". ", advice_on(code, target_.url.starts_with("https:"))),
                 "unreachable"};
  }
  if (transfer.status() == 200) return {};
  const auto refusal = Json::parse(transfer.refusal);
  if (!refusal || (*refusal)["message"].text().empty()) {
    return Error{cat(target_.url, " answered ", transfer.status(), ", and is not Discovery. Check --discovery."),
                 transfer.status() >= 500 ? "unreachable" : ErrorCode()};
  }
  print_warnings(*refusal);
  return Error{std::string(trim(cat((*refusal)["message"].text(), ". ", advice_for(transfer.status(), *refusal)))),
               ErrorCode::foreign((*refusal)["reason"].text())};
}

Result<Json> Client::call(const std::string& method, const std::string& path, const Json& body,
                          const std::string& if_match) {
  std::string text;
  // Discovery limits the wait for a game to load its match, and a caller who left sooner would lose that match.
  const long timeout = path.ends_with("/allocations") ? kAllocationSeconds : kCallSeconds;
  const Result<> sent = send(method, path, body, if_match, timeout, [&](std::string_view part) { text += part; });
  if (!sent) return sent.error();
  auto answer = Json::parse_envelope(text, {"context", "backup"});
  return answer ? answer : Error{cat(target_.url, " did not answer in JSON, and is not Discovery. Check --discovery.")};
}

Result<> Client::read_bytes(const std::string& path, const std::function<void(std::string_view)>& on_bytes) {
  return send("GET", path, {}, "", /*timeout_seconds=*/0, on_bytes);
}

Result<> Client::read_lines(const std::string& path, const std::function<void(const Json&)>& on_line) {
  std::string unread;
  return read_bytes(path, [&](std::string_view bytes) {
    unread += bytes;
    const size_t whole = unread.rfind('\n') + 1;
    for (const std::string_view line : split(std::string_view(unread).substr(0, whole), '\n')) {
      if (const auto parsed = Json::parse_envelope(line)) on_line(*parsed);
    }
    unread.erase(0, whole);
  });
}

}  // namespace fleet::ctl
