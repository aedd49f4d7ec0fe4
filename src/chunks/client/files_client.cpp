#include "chunks/client/files_client.h"

#include <curl/curl.h>
#include <mutex>
#include <thread>

#include "base/backoff.h"
#include "base/text.h"
#include "io/loop.h"
#include "io/process.h"
#include "net/sha256.h"

namespace fleet::chunks {

namespace {

constexpr Millis kPatience = 60s;
constexpr std::string_view kPushAgain = "; push the build again";

struct Transfer {
  const FilesClient::Settings& settings;
  bool is_of_blob;
  std::string received;
  int64_t counted = 0;

  static size_t receive(const char* bytes, size_t /*one*/, size_t size, Transfer* self) {
    constexpr size_t kMaxAnswerBytes = 256 << 20;
    if (self->received.size() + size > (self->is_of_blob ? wire::kMaxBlobBytes : kMaxAnswerBytes)) return 0;
    self->received.append(bytes, size);
    return size;
  }

  static int count(Transfer* self, curl_off_t /*to_receive*/, curl_off_t received, curl_off_t /*to_send*/,
                   curl_off_t sent) {
    const int64_t moved = std::max(received, sent);
    if (self->is_of_blob && moved > self->counted) self->settings.moved(moved - std::exchange(self->counted, moved));
    return 0;
  }
};

std::string_view buckets_code_in(std::string_view body) { return text_between(body, "<Code>", "<"); }

Error describe_refusal(long status, bool is_from_bucket, const std::string& body) {
  const ErrorCode passing = may_pass(status) ? "again" : ErrorCode();
  if (is_from_bucket) {
    const std::string_view code = buckets_code_in(body);
    return {"the bucket answered " + describe_status(status, body), status == 404              ? "blob_missing"
                                                                    : code == "RequestTimeout" ? ErrorCode("again")
                                                                                               : passing};
  }
  if (const auto refusal = Json::parse(body); refusal && !(*refusal)["message"].text().empty()) {
    return {(*refusal)["message"].text(), passing.empty() ? ErrorCode::foreign((*refusal)["reason"].text()) : passing};
  }
  const std::string advice = cat(": have it take bodies of ", wire::kMaxBlobBytes >> 20, " MiB");
  return {cat("what stands in front of Discovery answered ", status, status == 413 ? advice : ""), passing};
}

Error say_which(const std::string& blob, const Error& error) {
  if (error.code != "blob_missing") return {cat("the blob ", blob, ": ", error.message), error.code};
  return {cat("Discovery's files lack the blob ", blob, kPushAgain), error.code};
}

}  // namespace

bool may_pass(long status) { return status >= 500 || status == 408 || status == 429; }

std::string describe_status(long status, std::string_view body) {
  const std::string_view code = buckets_code_in(body);
  return is_word(code, ".", 1, kMaxIdLength) ? cat(status, " ", code) : cat(status);
}

struct FilesClient::Request {
  std::string method;
  std::string url;
  std::vector<std::string> headers;
  std::string_view body;
  bool is_of_blob = false;
  bool is_to_bucket = false;
};

FilesClient::FilesClient(const Settings& settings) : settings_(settings), curl_(curl_easy_init(), curl_easy_cleanup) {}

FilesClient::Request FilesClient::to_discovery(const std::string& method, const std::string& path) const {
  return {method, cat(settings_.url, "/v1/files/", path), {"Authorization: Bearer " + settings_.token}};
}

Result<std::string> FilesClient::send_once(const Request& request) {
  CURL* curl = curl_.get();
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Expect:"), request.is_of_blob
                                                                   ? "Content-Type: application/octet-stream"
                                                                   : "Content-Type: application/json"),
      curl_slist_free_all);
  for (const std::string& header : request.headers) curl_slist_append(headers.get(), header.c_str());
  Transfer transfer{settings_, request.is_of_blob};
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, cat(settings_.program, "/" FLEET_VERSION).c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, request.method == "GET" ? 1L : 0L);  // The token does not follow.
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 3L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 120L);  // Listing a large bucket takes a while.
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Transfer::count);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (request.url.starts_with("http://127.")) curl_easy_setopt(curl, CURLOPT_NOPROXY, "127.0.0.0/8");
  const std::string ca_file = settings_.ca_file.empty() ? io::environment("SSL_CERT_FILE") : settings_.ca_file;
  if (!ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file.c_str());
  if (request.method != "GET") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }

  const CURLcode code = curl_easy_perform(curl);
  long status = 0;
  long redirects = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &redirects);
  const bool is_from_bucket = request.is_to_bucket || (request.is_of_blob && redirects > 0);
  if (code != CURLE_OK) {
    const bool is_final = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_URL_MALFORMAT;
    return Error{
        cat("cannot reach ", is_from_bucket ? "Discovery's bucket: " : "Discovery: ", curl_easy_strerror(code)),
        is_final ? ErrorCode() : "again"};
  }
  // A range past the end is of a blob that has been cut short, which its reader finds out.
  if (status == 416) return std::string();
  if (status != 200 && status != 206) return describe_refusal(status, is_from_bucket, transfer.received);
  return std::move(transfer.received);
}

Result<std::string> FilesClient::send(const Request& request) {
  Backoff waits(100ms, 4s);
  for (Time give_up_at = kNever;; std::this_thread::sleep_for(waits.next())) {
    Result<std::string> answer = send_once(request);
    if (answer || answer.error().code != "again" || io::now() >= give_up_at) return answer;
    if (give_up_at != kNever) continue;
    give_up_at = io::now() + kPatience;
    settings_.tries_again(answer.error());
  }
}

Result<Json> FilesClient::call(const std::string& method, const std::string& path, const Json& body) {
  const std::string text = body.is_null() ? "" : body.dump();
  Request request = to_discovery(method, path);
  request.body = text;
  const auto answer = send(request);
  return answer ? Json::parse_envelope(*answer) : answer.error();
}

Result<> FilesClient::put(const std::string& path, std::string_view bytes) {
  Request request = to_discovery("PUT", path);
  request.body = bytes;
  request.is_of_blob = true;
  const auto answer = send(request);
  return answer ? Result<>() : answer.error();
}

Result<> FilesClient::put_to_bucket(const Json& upload, std::string_view bytes) {
  Request request{
      .method = "PUT", .url = upload["url"].text(), .body = bytes, .is_of_blob = true, .is_to_bucket = true};
  for (const auto& [name, value] : upload["headers"].members()) {
    request.headers.push_back(printable(cat(name, ": ", value.text())));
  }
  const auto answer = send(request);
  return answer ? Result<>() : answer.error();
}

Result<std::string> FilesClient::read_range(const std::string& blob, size_t offset, size_t size) {
  Request request = to_discovery("GET", "blobs/" + blob);
  request.headers.push_back(cat("Range: bytes=", offset, "-", offset + size - 1));
  request.is_of_blob = true;
  auto bytes = send(request);
  if (!bytes) return say_which(blob, bytes.error());
  if (bytes->size() > size) *bytes = bytes->substr(std::min(offset, bytes->size()), size);  // A proxy may send it all.
  return bytes;
}

Result<std::string> FilesClient::read_blob(const std::string& blob) {
  auto bytes = read_range(blob, 0, wire::kMaxBlobBytes);
  if (bytes && net::sha256_hex(*bytes) != wire::sha256_of_blob(blob)) return report_damage(blob);
  return bytes;
}

Error FilesClient::report_damage(const std::string& blob) {
  const auto answer = call("POST", cat("blobs/", blob, "/check"));
  if (answer && !(*answer)["removed"].is_true()) {
    return {cat("the blob ", blob, " is whole in Discovery's files, and came here damaged"), "blob_damaged"};
  }
  return {cat("the blob ", blob, " in Discovery's files is damaged", kPushAgain), "blob_damaged"};
}

Result<wire::BuildIndex> FilesClient::read_index(const std::string& blob) {
  const auto text = read_blob(blob);
  if (!text) return text.error();
  auto index = wire::read_build_index(*text);
  return index ? index : Error{"its index cannot be read: " + index.error().message};
}

Result<Manifest> FilesClient::read_manifest(const std::string& id, const wire::BuildIndex& index) {
  const Error malformed{"its manifest is not the one that its id names"};
  if (index.manifest.size() > Manifest::kMaxBytes / Manifest::kPartBytes) return malformed;
  std::string bytes;
  bytes.reserve(index.manifest.size() * Manifest::kPartBytes);
  for (const std::string& blob : index.manifest) {
    const auto frame = read_blob(blob);
    if (!frame) return frame.error();
    bytes += decompress(*frame, Manifest::kPartBytes).value_or("");
  }
  auto manifest = chunks::read_manifest(std::exchange(bytes, {}));
  if (!manifest) return manifest;
  for (const Entry& entry : manifest->entries) {
    for (const Chunk& chunk : entry.chunks) {
      if (chunk.place.pack >= index.packs.size()) return malformed;
    }
  }
  if (manifest->id() != id) return malformed;
  return manifest;
}

Result<> in_parallel(const FilesClient::Settings& settings, size_t count,
                     const std::function<Result<>(FilesClient&, size_t job)>& work) {
  constexpr size_t kThreads = 4;
  std::mutex mutex;
  size_t next = 0;
  Result<> outcome;
  const auto take_jobs = [&] {
    FilesClient client(settings);
    for (std::unique_lock lock(mutex); outcome && next < count;) {
      const size_t job = next++;
      lock.unlock();
      const Result<> done = work(client, job);
      lock.lock();
      if (outcome) outcome = done;
    }
  };
  std::vector<std::jthread> threads;
  while (threads.size() < std::min(kThreads, count)) threads.emplace_back(take_jobs);
  threads.clear();
  return outcome;
}

}  // namespace fleet::chunks
