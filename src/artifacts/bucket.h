#pragma once

#include "artifacts/credentials.h"
#include "artifacts/spool.h"
#include "base/url.h"
#include "config/config.h"
#include "net/http_client.h"

namespace fleet::artifacts {

// An S3 bucket, and how to sign for it.
struct Bucket {
  struct Body {
    std::string sha256;
    size_t size = 0;
  };

  Url endpoint;  // With the bucket's path, unless its host names it.
  std::string name;
  std::string prefix;
  std::string region;
  uint64_t part_bytes = 0;

  std::string key_of(const Artifact& artifact) const;
  std::string url_of(const Artifact& artifact) const { return "s3://" + name + "/" + key_of(artifact); }

  // By SigV4. `query` is encoded, and in order. The body is left unsigned, so that a file is read once, unless its hash
  // is given: the bucket then takes no other bytes.
  net::HttpRequest request(const std::string& method, const std::string& key, const std::string& query,
                           const Credentials& credentials, Time now, const std::optional<Body>& body = {}) const;
  // At which anyone can read that object for a while.
  std::string signed_url(const std::string& key, const Credentials& credentials, Time now, Seconds lifetime) const;
};

// S3's answers are flat, and what we read of them has no markup.
std::string element_of(std::string_view xml, std::string_view name);

// From the config and the AWS_… variables.
Result<Bucket> load_bucket(const config::Artifacts& settings);

}  // namespace fleet::artifacts
