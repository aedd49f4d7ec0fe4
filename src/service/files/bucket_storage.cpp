#include "artifacts/bucket.h"
#include "base/text.h"
#include "io/process.h"
#include "service/files/storage.h"
#include "wire/blobs.h"

namespace fleet::files {

namespace {

class BucketStorage final : public Storage {
 public:
  BucketStorage(artifacts::Bucket bucket, const net::TlsContext& tls)
      : bucket_(std::move(bucket)), client_(loop_, bucket_.endpoint, tls) {}

  Result<> list(const std::string& folder, const std::string& name_prefix, const Visit& visit) override {
    const std::string prefix = cat(bucket_.prefix, folder, name_prefix);
    for (std::string next;;) {
      const std::string from = next.empty() ? "" : cat("continuation-token=", percent_encode(next), "&");
      const auto page = send("GET", "", cat(from, "list-type=2&prefix=", percent_encode(prefix)));
      if (!page) return page.error();
      if (page->find("<ListBucketResult") == std::string::npos) {
        return Error{"the endpoint of Discovery's bucket does not answer as S3 does", "no_files"};
      }
      for (size_t at = 0; (at = page->find("<Contents>", at + 1)) != std::string::npos;) {
        const std::string_view object = std::string_view(*page).substr(at);
        const std::string key = artifacts::element_of(object, "Key");
        visit({key.substr(key.rfind('/') + 1), parse_integer(artifacts::element_of(object, "Size")).value_or(0),
               parse_rfc3339(artifacts::element_of(object, "LastModified")).value_or(io::wall_clock())});
      }
      next = artifacts::element_of(*page, "NextContinuationToken");
      if (next.empty()) return {};
    }
  }

  Result<std::string> read(const std::string& path, size_t offset, size_t size) override {
    const auto bytes = send("GET", bucket_.prefix + path);
    return bytes ? bytes->substr(std::min(offset, bytes->size()), size) : bytes;
  }

  Result<> write(const std::string& path, std::string_view bytes) override {
    const auto answer = send("PUT", bucket_.prefix + path, "", bytes);
    return answer ? Result<>() : answer.error();
  }

  Result<> remove(const std::string& path) override {
    const auto answer = send("DELETE", bucket_.prefix + path);
    return answer || answer.error().code == "blob_missing" ? Result<>() : answer.error();
  }

  Result<Source> find(const std::string& path) override {
    const auto keys = find_keys();
    if (!keys) return keys.error();
    return Source{bucket_.signed_url(bucket_.prefix + path, *keys, io::wall_clock(), 15min)};
  }

  Result<Json> request_to_write(const std::string& path, const std::string& sha256, size_t size) override {
    const auto keys = find_keys();
    if (!keys) return keys.error();
    const net::HttpRequest request =
        bucket_.request("PUT", bucket_.prefix + path, "", *keys, io::wall_clock(), {{sha256, size}});
    Json headers;
    for (const auto& [name, value] : request.headers) headers.add(name, value);
    const Url& endpoint = bucket_.endpoint;
    return Json{{"url", cat(endpoint.tls ? "https://" : "http://", endpoint.host_header(), request.target)},
                {"headers", headers}};
  }

 private:
  Result<artifacts::Credentials> find_keys() {
    auto keys = credentials_.get();
    return keys ? keys : Error{"Discovery's bucket: " + keys.error().message, "no_files"};
  }

  // A connection that has been kept may have been closed meanwhile, so a request that breaks is sent once more.
  Result<std::string> send(const std::string& method, const std::string& key, const std::string& query = "",
                           std::string_view body = "") {
    const auto keys = find_keys();
    if (!keys) return keys.error();
    net::HttpRequest request = bucket_.request(method, key, query, *keys, io::wall_clock());

    request.body = body;
    request.timeout = 10s;
    request.max_answer_bytes = wire::kMaxBlobBytes;
    Result<net::HttpAnswer> answer = exchange(request);
    if (!answer) answer = exchange(request);
    if (!answer) return Error{"Discovery cannot reach its bucket: " + answer.error().message, "files_unavailable"};
    if (answer->ok()) return std::move(answer->body);

    // Its message is left out, since that may repeat a key.
    const std::string code = artifacts::element_of(answer->body, "Code").substr(0, kMaxIdLength);
    const std::string words = cat("Discovery's bucket answered ", answer->status, " ", code);
    if (code == "NoSuchKey") return Error{words, "blob_missing"};
    if (answer->status >= 500 || answer->status == 429) return Error{words, "files_unavailable"};
    credentials_.forget();
    return Error{words + ": check --files, its region, and Discovery's keys and clock", "no_files"};
  }

  Result<net::HttpAnswer> exchange(const net::HttpRequest& request) {
    Result<net::HttpAnswer> answer;
    client_.send(request, [&](Result<net::HttpAnswer> given) {
      answer = std::move(given);
      loop_.stop();
    });
    loop_.run();
    return answer;
  }

  const artifacts::Bucket bucket_;
  artifacts::BlockingCredentials credentials_;
  io::Loop loop_;
  net::HttpClient client_;
};

}  // namespace

Result<Storage::Open> bucket_storage(const std::string& url) {
  const auto bucket = artifacts::load_bucket({.url = url});
  if (!bucket) return bucket.error();
  if (!is_word(bucket->name, ".-_", 1, 255)) return Error{"write s3://BUCKET or s3://BUCKET/PREFIX"};
  if (const auto source = artifacts::find_credentials(); !source) return source.error();
  const auto tls = bucket->endpoint.tls ? net::client_tls("") : net::TlsContext();
  if (!tls) return tls.error();
  return Storage::Open([bucket = *bucket, tls = *tls] { return std::make_unique<BucketStorage>(bucket, tls); });
}

}  // namespace fleet::files
