#pragma once

#include "artifacts/credentials.h"
#include "artifacts/spool.h"
#include "base/url.h"
#include "config/config.h"
#include "net/http_client.h"

namespace fleet::artifacts {

// An S3 bucket, and how to sign for it.
struct Bucket {
  Url endpoint;  // With the bucket's path, unless its host names it.
  std::string name;
  std::string prefix;
  std::string region;
  uint64_t part_bytes = 0;

  std::string key_of(const Artifact& artifact) const;
  std::string url_of(const Artifact& artifact) const { return "s3://" + name + "/" + key_of(artifact); }

  // By SigV4, with the body left unsigned, so that a file is read once. `query` is encoded, and in order.
  net::HttpRequest request(const std::string& method, const std::string& key, const std::string& query,
                           const Credentials& credentials, Time now) const;
};

// From the config and the AWS_… variables.
Result<Bucket> load_bucket(const config::Artifacts& settings);

}  // namespace fleet::artifacts
