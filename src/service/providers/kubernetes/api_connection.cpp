#include "service/providers/kubernetes/api_connection.h"

#include <algorithm>

#include "base/text.h"
#include "io/secret.h"

namespace fleet::kubernetes {

namespace {

ApiConnection::Answer interpret(const Result<net::HttpAnswer>& outcome, bool was_streamed) {
  if (!outcome) return {.problem = "cannot reach the API server: " + outcome.error().message};
  const auto body = parse_object(outcome->body);
  ApiConnection::Answer answer{outcome->status, "", body ? *body : Json(), outcome->retry_after};
  if (!outcome->ok()) {
    const std::string words = as_words(answer.body["message"]);
    answer.problem = words.empty() ? cat("the API server answered ", answer.status) : words;
  } else if (!body && !was_streamed) {
    answer = {.problem = "the API server's answer is not JSON: " + body.error().message};
  }
  return answer;
}

}  // namespace

Result<Json> parse_object(std::string_view text) {
  constexpr int kMaxDepth = 200;  // Its record of who wrote each field is deeper than the fields.
  return Json::parse(text, kMaxDepth);
}

std::string as_words(const Json& message) {
  constexpr size_t kMaxCharacters = 1000;
  std::string text = message.text();
  std::ranges::replace(text, '\n', ' ');
  return printable(trim(text), Colours::remove, kMaxCharacters);
}

void ApiConnection::send(net::HttpRequest request, std::function<void(const Answer&)> done) {
  // Each time, since the kubelet rotates it. Without one, the API server says what is wrong.
  if (const auto token = io::read_secret("", settings_.token_file)) {
    request.headers.emplace_back("Authorization", "Bearer " + *token);
  }
  request.headers.insert(request.headers.end(),
                         {{"Accept", "application/json"}, {"User-Agent", "fleet-discovery/" FLEET_VERSION}});
  if (!request.body.empty()) {
    request.headers.emplace_back("Content-Type",
                                 request.method == "PATCH" ? "application/merge-patch+json" : "application/json");
  }
  request.target = settings_.url.target + request.target;
  request.max_answer_bytes = kMaxAnswerBytes;
  const bool is_streamed = request.stream != nullptr;
  client_.send(std::move(request), [done = std::move(done), is_streamed](const Result<net::HttpAnswer>& outcome) {
    done(interpret(outcome, is_streamed));
  });
}

}  // namespace fleet::kubernetes
