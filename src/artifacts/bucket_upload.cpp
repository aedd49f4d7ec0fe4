#include "artifacts/bucket_upload.h"

#include "base/text.h"
#include "io/process.h"

namespace fleet::artifacts {

namespace {

// S3's answers are flat, and what we read of them has no markup.
std::string element_of(std::string_view xml, std::string_view name) {
  const size_t open = xml.find(cat("<", name, ">"));
  if (open == std::string_view::npos) return "";
  xml.remove_prefix(open + name.size() + 2);
  return printable(xml.substr(0, xml.find('<')), Colours::remove, 2048);
}

// Not its message, which may repeat the key's id or the session's token.
Error refusal_in(const net::HttpAnswer& answer) {
  const std::string code = element_of(answer.body, "Code").substr(0, kMaxIdLength);
  const std::string_view advice = code == "RequestTimeTooSkewed" ? "check this machine's clock"
                                  : answer.status == 401 || answer.status == 403
                                      ? "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and what they may do"
                                  : answer.status / 100 == 3 || answer.status == 400
                                      ? "check artifacts.region and artifacts.endpoint"
                                      : "";
  return {
      cat("the bucket answered ", answer.status, code.empty() ? "" : " ", code, advice.empty() ? "" : ": ", advice)};
}

}  // namespace

BucketUpload::BucketUpload(Uploader& uploader, const Bucket& bucket, const Spool& spool, const Artifact& artifact,
                           Uploader::Done done)
    : uploader_(uploader),
      bucket_(bucket),
      spool_(spool),
      id_(artifact.id),
      key_(bucket.key_of(artifact)),
      size_(artifact.size),
      part_bytes_(std::max(bucket.part_bytes, (artifact.size / kMaxParts) + 1)),
      done_(std::move(done)) {
  if (size_ <= part_bytes_) {
    uploader_.send_part(spool_, id_, 0, size_, request("PUT", ""),
                        if_ok([this](const net::HttpAnswer& answer) { done_(answer.status); }));
    return;
  }
  uploader_.call(request("POST", "uploads="), if_ok([this](const net::HttpAnswer& answer) {
                   const std::string id = element_of(answer.body, "UploadId");
                   if (id.empty()) return done_(Error{"the endpoint does not answer as S3 does"});
                   upload_ = "uploadId=" + percent_encode(id);
                   send_next_part();
                 }));
}

net::HttpRequest BucketUpload::request(const std::string& method, const std::string& query) const {
  return bucket_.request(method, key_, query, io::wall_clock());
}

// A completion can fail after its 200 has been sent.
Uploader::Answered BucketUpload::if_ok(Then then) {
  return [this, then = std::move(then)](const Result<net::HttpAnswer>& answer) {
    if (answer && answer->ok() && answer->body.find("<Error>") == std::string::npos) return then(*answer);
    const Error error = answer ? refusal_in(*answer) : answer.error();
    if (upload_.empty()) return done_(error);
    // Or the parts would be kept, and paid for.
    uploader_.call(request("DELETE", upload_), [this, error](const Result<net::HttpAnswer>&) { done_(error); });
  };
}

void BucketUpload::send_next_part() {
  const uint64_t offset = parts_ * part_bytes_;
  if (offset >= size_) return complete();
  uploader_.send_part(
      spool_, id_, offset, std::min(part_bytes_, size_ - offset),
      request("PUT", cat("partNumber=", ++parts_, "&", upload_)), if_ok([this](const net::HttpAnswer& answer) {
        receipts_ += cat("<Part><PartNumber>", parts_, "</PartNumber><ETag>", answer.etag, "</ETag></Part>");
        send_next_part();
      }));
}

void BucketUpload::complete() {
  net::HttpRequest completion = request("POST", upload_);
  completion.body = cat("<CompleteMultipartUpload>", receipts_, "</CompleteMultipartUpload>");
  uploader_.call(std::move(completion), if_ok([this](const net::HttpAnswer& answer) { done_(answer.status); }));
}

}  // namespace fleet::artifacts
