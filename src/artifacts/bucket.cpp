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

}  // namespace

std::string Bucket::key_of(const Artifact& artifact) const {
  const std::string server = percent_encode(artifact.server.str());
  const std::string match = artifact.allocation.empty() ? artifact.id : percent_encode(artifact.allocation.str());
  return cat(prefix, server, "/", match, "/", is_utf8(artifact.name) ? artifact.name : percent_encode(artifact.name));
}

net::HttpRequest Bucket::request(const std::string& method, const std::string& key, const std::string& query,
                                 const Credentials& credentials, Time now) const {
  constexpr std::string_view kPayload = "UNSIGNED-PAYLOAD";
  std::string path = endpoint.target;
  for (const std::string_view segment : split(key, '/')) path += "/" + percent_encode(segment);
  std::string stamp = rfc3339(std::chrono::floor<Seconds>(now));
  std::erase_if(stamp, [](char letter) { return letter == '-' || letter == ':'; });

  net::Headers headers = {
      {"host", endpoint.host_header()}, {"x-amz-content-sha256", std::string(kPayload)}, {"x-amz-date", stamp}};
  if (!credentials.session_token.empty()) headers.emplace_back("x-amz-security-token", credentials.session_token);
  std::string lines;
  std::vector<std::string> names;
  for (const auto& [header, value] : headers) lines += cat(names.emplace_back(header), ":", value, "\n");

  const std::vector<std::string> scope = {stamp.substr(0, 8), region, "s3", "aws4_request"};
  std::string signing_key = "AWS4" + credentials.secret;
  for (const std::string& part : scope) signing_key = net::hmac_sha256(signing_key, part);
  const std::string canonical =
      cat(method, "\n", path, "\n", query, "\n", lines, "\n", join(names, ";"), "\n", kPayload);
  const std::string signed_text =
      cat("AWS4-HMAC-SHA256\n", stamp, "\n", join(scope, "/"), "\n", net::sha256_hex(canonical));
  headers.emplace_back("Authorization", cat("AWS4-HMAC-SHA256 Credential=", credentials.key_id, "/", join(scope, "/"),
                                            ", SignedHeaders=", join(names, ";"),
                                            ", Signature=", net::hex_of(net::hmac_sha256(signing_key, signed_text))));
  return {.method = method,
          .target = query.empty() ? path : cat(path, "?", query),
          .headers = std::move(headers),
          .max_answer_bytes = 64 << 10};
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
  if (!endpoint) return Error{"AWS_ENDPOINT_URL " + endpoint.error().message};
  if (endpoint->target.ends_with('/')) endpoint->target.pop_back();
  if (!is_in_host) endpoint->target += "/" + bucket.name;
  bucket.endpoint = std::move(*endpoint);
  return bucket;
}

}  // namespace fleet::artifacts
