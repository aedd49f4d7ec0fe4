#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>
#include <memory>
#include <thread>

#include "artifacts/bucket.h"
#include "base/backoff.h"
#include "chunks/client/files_client.h"
#include "io/fd.h"
#include "io/process.h"
#include "net/sha256.h"
#include "node/fetch/fetch.h"

namespace fleet::node {

namespace {

constexpr int kMaxFruitlessTries = 4;

// One request, for all that the file does not have yet.
class Transfer {
 public:
  Transfer(const std::string& path, int file, Progress& progress)
      : path_(path), file_(file), progress_(progress), had_(lseek(file, 0, SEEK_END)) {
    progress.bytes = had_;
  }

  // An error's code is `again` if that may help, and `afresh` if it is the resuming that failed.
  Result<> run(const std::string& url) {
    CURL* curl = curl_.get();
    curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "fleet-fetch/" FLEET_VERSION);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https,file");
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 15L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1024L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 60L);
    curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(had_));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
    const std::string ca_file = io::environment("SSL_CERT_FILE");
    if (!ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file.c_str());
    is_local_ = url.starts_with("file:");

    const CURLcode code = curl_easy_perform(curl);
    if (status() == 416 && had_ > 0) return {};  // There is no more, and the hash will tell whether that is right.
    if (is_refused()) {
      return Error{"the server answered " + chunks::describe_status(status(), refusal_),
                   chunks::may_pass(status()) ? "again" : ErrorCode()};
    }
    if (code == CURLE_RANGE_ERROR || code == CURLE_BAD_DOWNLOAD_RESUME) return Error{"it cannot be resumed", "afresh"};
    if (code == CURLE_OK || !ours_) return ours_;
    const bool is_final = is_local_ || code == CURLE_URL_MALFORMAT || code == CURLE_PEER_FAILED_VERIFICATION;
    return Error{curl_easy_strerror(code), is_final ? ErrorCode() : "again"};
  }

 private:
  long status() const {
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
  }
  bool is_refused() const { return status() >= 400; }

  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* transfer) {
    constexpr size_t kEnoughOfARefusal = 1024;
    Transfer& self = *static_cast<Transfer*>(transfer);
    if (self.is_refused()) return self.refusal_.append(bytes, count).size() < kEnoughOfARefusal ? count : 0;
    self.ours_ = self.take({bytes, count});
    return self.ours_ ? count : 0;
  }

  Result<> take(std::string_view bytes) {
    curl_off_t length = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (length > 0) progress_.total = had_ + std::min<int64_t>(length, kMaxBuildBytes + 1);
    const int64_t end = std::max<int64_t>(length > 0 ? progress_.total.load() : 0, progress_.bytes + std::ssize(bytes));
    if (Result<> allowed = check_size(end); !allowed) return allowed;
    await_room(path_, end - progress_.bytes, progress_);
    if (!io::write_all(file_, bytes)) return io::system_error("cannot write ", path_);
    progress_.bytes += std::ssize(bytes);
    if (!is_local_) pacer_.pay_for(std::ssize(bytes));
    return {};
  }

  const std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
  const std::string& path_;
  int file_;
  Progress& progress_;
  int64_t had_;
  bool is_local_ = false;
  std::string refusal_;
  Result<> ours_;  // A reason of our own to stop.
  Pacer pacer_{progress_};
};

Result<> complete(const std::string& url, const std::string& path, Progress& progress) {
  const io::Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) return io::system_error("cannot write ", path);
  Backoff waits(250ms, 4s);
  int64_t furthest = 0;
  for (int fruitless = 1;; ++fruitless) {
    Result<> outcome = Transfer(path, file.get(), progress).run(url);
    if (outcome || outcome.error().code.empty()) return outcome;
    if (progress.bytes > furthest) {
      furthest = progress.bytes;
      fruitless = 0;
      waits.reset();
    }
    if (fruitless == kMaxFruitlessTries) return outcome;
    if (outcome.error().code == "again") {
      std::this_thread::sleep_for(waits.next());
    } else if (ftruncate(file.get(), 0) != 0) {
      return io::system_error("cannot write ", path);
    }
  }
}

// An s3:// one is signed with the node's own keys.
Result<std::string> url_to_fetch(const std::string& url) {
  if (!url.starts_with(config::kBucketScheme)) return url;
  const auto bucket = artifacts::load_bucket({.url = url});
  const auto keys = bucket ? artifacts::BlockingCredentials().get() : bucket.error();
  if (!keys) return keys.error();
  return bucket->signed_url(bucket->prefix.substr(0, bucket->prefix.size() - 1), *keys, io::wall_clock(), 24h);
}

}  // namespace

// No error names any part of the URL, since a token that may only read sees them, and the URL gives the game away.
Result<> download(const wire::Build& build, const std::string& path, Progress& progress) {
  // What an earlier try left may have come from another file.
  for (bool may_be_mixed = access(path.c_str(), F_OK) == 0;; may_be_mixed = false) {
    const Result<std::string> url = url_to_fetch(build.url);
    const Result<> whole = url ? complete(*url, path, progress) : url.error();
    const Result<std::string> hash = whole ? net::sha256_of_file(path) : whole.error();
    if (!hash) return Error{"cannot download the build: " + hash.error().message};
    if (*hash == build.sha256) return {};
    unlink(path.c_str());
    if (!may_be_mixed) return Error{cat("build.sha256 is ", build.sha256, ", but the download has the hash ", *hash)};
  }
}

}  // namespace fleet::node
