#include "artifacts/bucket.h"

#include "base/text.h"
#include "io/process.h"
#include "net/sha256.h"

namespace fleet::artifacts {

namespace {

std::string first_of(std::initializer_list<std::string> choices) {
  for (const std::string& choice : choices) {
    if (!choice.empty()) return choice;
  }
  return "";
}

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::string_view kUnsigned = "UNSIGNED-PAYLOAD";

std::string names_in(const net::Headers& headers) {
  std::string names;
  for (const auto& [name, value] : headers) names += cat(names.empty() ? "" : ";", name);
  return names;
}

// Signature Version 4, for one object at one time.
struct Signer {
  Signer(const Bucket& bucket, const std::string& key, const Credentials& its_credentials, Time now)
      : credentials(its_credentials), path(bucket.endpoint.target), stamp(rfc3339(std::chrono::floor<Seconds>(now))) {
    for (const std::string_view segment : split(key, '/')) path += "/" + percent_encode(segment);
    std::erase_if(stamp, [](char letter) { return letter == '-' || letter == ':'; });
    scope = cat(stamp.substr(0, 8), "/", bucket.region, "/s3/aws4_request");
  }

  std::string credential() const { return cat(credentials.key_id, "/", scope); }

  std::string sign(std::string_view method, std::string_view query, const net::Headers& headers,
                   std::string_view payload) const {
    std::string canonical = cat(method, "\n", path, "\n", query, "\n");
    for (const auto& [name, value] : headers) canonical += cat(name, ":", value, "\n");
    canonical += cat("\n", names_in(headers), "\n", payload);
    std::string key = "AWS4" + credentials.secret;
    for (const std::string_view part : split(scope, '/')) key = net::hmac_sha256(key, part);
    return net::hex_of(
        net::hmac_sha256(key, cat(kAlgorithm, "\n", stamp, "\n", scope, "\n", net::sha256_hex(canonical))));
  }

  const Credentials& credentials;
  std::string path;
  std::string stamp;
  std::string scope;
};

}  // namespace

std::string Bucket::key_of(const Artifact& artifact) const {
  const std::string server = percent_encode(artifact.server.str());
  const std::string match = artifact.allocation.empty() ? artifact.id : percent_encode(artifact.allocation.str());
  return cat(prefix, server, "/", match, "/", is_utf8(artifact.name) ? artifact.name : percent_encode(artifact.name));
}

net::HttpRequest Bucket::request(const std::string& method, const std::string& key, const std::string& query,
                                 const Credentials& credentials, Time now, const std::optional<Body>& body) const {
  const Signer signer(*this, key, credentials, now);
  const std::string payload(body ? body->sha256 : kUnsigned);
  net::Headers headers = {
      {"host", endpoint.host_header()}, {"x-amz-content-sha256", payload}, {"x-amz-date", signer.stamp}};
  if (body) headers.emplace(headers.begin(), "content-length", cat(body->size));
  if (!credentials.session_token.empty()) headers.emplace_back("x-amz-security-token", credentials.session_token);
  headers.emplace_back("Authorization",
                       cat(kAlgorithm, " Credential=", signer.credential(), ", SignedHeaders=", names_in(headers),
                           ", Signature=", signer.sign(method, query, headers, payload)));
  return {.method = method,
          .target = query.empty() ? signer.path : cat(signer.path, "?", query),
          .headers = std::move(headers),
          .max_answer_bytes = 64 << 10};
}

std::string Bucket::signed_url(const std::string& key, const Credentials& credentials, Time now,
                               Seconds lifetime) const {
  const Signer signer(*this, key, credentials, now);
  const std::string& session = credentials.session_token;
  const std::string query =
      cat("X-Amz-Algorithm=", kAlgorithm, "&X-Amz-Credential=", percent_encode(signer.credential()),
          "&X-Amz-Date=", signer.stamp, "&X-Amz-Expires=", lifetime.count(),
          session.empty() ? "" : "&X-Amz-Security-Token=", percent_encode(session), "&X-Amz-SignedHeaders=host");
  return cat(endpoint.tls ? "https://" : "http://", endpoint.host_header(), signer.path, "?", query,
             "&X-Amz-Signature=", signer.sign("GET", query, {{"host", endpoint.host_header()}}, kUnsigned));
}

std::string element_of(std::string_view xml, std::string_view name) {
  return printable(text_between(xml, cat("<", name, ">"), "<"), Colours::remove, 2048);
}

Result<Bucket> load_bucket(const config::Artifacts& settings) {
  Bucket bucket{.region = first_of({settings.region, io::environment("AWS_REGION"),
                                    io::environment("AWS_DEFAULT_REGION"), "us-east-1"}),
                .part_bytes = static_cast<uint64_t>(settings.part_mb) << 20};
  if (!is_word(bucket.region, "-_", 1, 64)) return Error{"the bucket's region must be a name such as eu-west-1"};
  for (const std::string_view segment :
       split(std::string_view(settings.url).substr(config::kBucketScheme.size()), '/')) {
    if (segment.empty()) continue;
    if (bucket.name.empty()) {
      bucket.name = segment;
    } else {
      bucket.prefix += cat(segment, "/");
    }
  }

  const std::string given =
      first_of({settings.endpoint, io::environment("AWS_ENDPOINT_URL_S3"), io::environment("AWS_ENDPOINT_URL")});
  // AWS's certificate does not cover a name with dots.
  const bool is_in_host = given.empty() && is_word(bucket.name, "-", 1, 63);
  auto endpoint = parse_url(
      first_of({given, cat("https://", is_in_host ? bucket.name + "." : "", "s3.", bucket.region, ".amazonaws.com")}));
  if (!endpoint) return Error{"AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL " + endpoint.error().message};
  if (endpoint->target.ends_with('/')) endpoint->target.pop_back();
  if (!is_in_host) endpoint->target += "/" + bucket.name;
  bucket.endpoint = std::move(*endpoint);
  return bucket;
}

}  // namespace fleet::artifacts
