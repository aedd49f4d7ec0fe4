#include "artifacts/bucket_upload.h"

#include "base/text.h"
#include "io/process.h"

namespace fleet::artifacts {

namespace {

bool has_expired(std::string_view code) { return code == "ExpiredToken" || code == "TokenRefreshRequired"; }

bool blames_credentials(int status, std::string_view code) {
  return status == 401 || status == 403 || code == "InvalidToken" || has_expired(code);
}

std::string advice_on(int status, std::string_view code, const CredentialSource& source) {
  if (has_expired(code)) return "the credentials have expired; " + source.renewal;
  if (code == "RequestTimeTooSkewed") return "check this machine's clock";
  if (blames_credentials(status, code)) return cat("check ", source.name, " and what they may do");
  if (status / 100 == 3 || status == 400) return "check artifacts.region and artifacts.endpoint";
  return "";
}

}  // namespace

BucketUpload::BucketUpload(Uploader& uploader, const Bucket& bucket, CredentialCache& credentials, const Spool& spool,
                           const Artifact& artifact, Uploader::Done done)
    : uploader_(uploader),
      bucket_(bucket),
      credentials_(credentials),
      spool_(spool),
      artifact_(artifact),
      done_(std::move(done)) {
  if (artifact_.size <= part_bytes_) {
    send_part("", if_ok(succeed_));
    return;
  }
  const Then begun = [this](const net::HttpAnswer& answer) {
    const std::string id = element_of(answer.body, "UploadId");
    if (id.empty()) return done_(Error{"the endpoint does not answer as S3 does"});
    upload_ = "uploadId=" + percent_encode(id);
    send_next_part();
  };
  sign("POST",
       "uploads=", [this, begun](net::HttpRequest request) { uploader_.call(std::move(request), if_ok(begun)); });
}

void BucketUpload::sign(const std::string& method, const std::string& query,
                        std::function<void(net::HttpRequest)> send) {
  credentials_.get([this, method, query, send = std::move(send)](const Result<Credentials>& keys) {
    if (!keys) return done_(keys.error());
    send(bucket_.request(method, bucket_.key_of(artifact_), query, *keys, io::wall_clock()));
  });
}

void BucketUpload::send_part(const std::string& query, const Uploader::Answered& answered) {
  sign("PUT", query, [this, answered](net::HttpRequest request) {
    const uint64_t offset = parts_sent_ * part_bytes_;
    const uint64_t size = std::min(part_bytes_, artifact_.size - offset);
    uploader_.send_part(spool_, artifact_.id, offset, size, std::move(request), answered);
  });
}

// The error leaves out S3's own message, which may repeat the key's id or the session's token.
Error BucketUpload::take_refusal(const net::HttpAnswer& answer) {
  const std::string code = element_of(answer.body, "Code").substr(0, kMaxIdLength);
  if (blames_credentials(answer.status, code)) credentials_.forget();
  const std::string advice = advice_on(answer.status, code, credentials_.source());
  return {
      cat("the bucket answered ", answer.status, code.empty() ? "" : " ", code, advice.empty() ? "" : ": ", advice)};
}

// A completion can fail after its 200 has been sent.
Uploader::Answered BucketUpload::if_ok(Then then) {
  return [this, then = std::move(then)](const Result<net::HttpAnswer>& answer) {
    if (answer && answer->ok() && answer->body.find("<Error>") == std::string::npos) return then(*answer);
    const Error error = answer ? take_refusal(*answer) : answer.error();
    if (upload_.empty()) return done_(error);
    // The upload is aborted, or its parts would be kept and paid for.
    sign("DELETE", upload_, [this, error](net::HttpRequest request) {
      uploader_.call(std::move(request), [this, error](const Result<net::HttpAnswer>&) { done_(error); });
    });
  };
}

void BucketUpload::send_next_part() {
  if (parts_sent_ * part_bytes_ >= artifact_.size) return complete();
  const Then sent = [this](const net::HttpAnswer& answer) {
    ++parts_sent_;
    receipts_ += cat("<Part><PartNumber>", parts_sent_, "</PartNumber><ETag>", answer.etag, "</ETag></Part>");
    send_next_part();
  };
  send_part(cat("partNumber=", parts_sent_ + 1, "&", upload_), if_ok(sent));
}

void BucketUpload::complete() {
  sign("POST", upload_, [this](net::HttpRequest request) {
    request.body = cat("<CompleteMultipartUpload>", receipts_, "</CompleteMultipartUpload>");
    uploader_.call(std::move(request), if_ok(succeed_));
  });
}

}  // namespace fleet::artifacts
