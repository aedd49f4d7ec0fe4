#pragma once

#include "artifacts/bucket.h"
#include "artifacts/uploader.h"

namespace fleet::artifacts {

// One file's way into a bucket: in one request, or in parts if it is large. Any refusal is an error that says why.
class BucketUpload {
 public:
  static constexpr uint64_t kMaxParts = 10'000;

  BucketUpload(Uploader& uploader, const Bucket& bucket, CredentialCache& credentials, const Spool& spool,
               const Artifact& artifact, Uploader::Done done);

 private:
  using Then = std::function<void(const net::HttpAnswer&)>;

  // Each request gets its keys anew, since a large file may take longer than they last.
  void sign(const std::string& method, const std::string& query, std::function<void(net::HttpRequest)> send);
  void send_part(const std::string& query, const Uploader::Answered& answered);  // The one after those sent.
  Error take_refusal(const net::HttpAnswer& answer);
  Uploader::Answered if_ok(Then then);
  void send_next_part();
  void complete();

  Uploader& uploader_;
  const Bucket& bucket_;
  CredentialCache& credentials_;
  const Spool& spool_;
  const Artifact artifact_;
  const uint64_t part_bytes_ = std::max(bucket_.part_bytes, (artifact_.size / kMaxParts) + 1);
  const Uploader::Done done_;
  const Then succeed_ = [this](const net::HttpAnswer& answer) { done_(answer.status); };
  std::string upload_;  // Its id, as a query.
  uint64_t parts_sent_ = 0;
  std::string receipts_;
};

}  // namespace fleet::artifacts
