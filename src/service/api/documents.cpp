#include <map>

#include "base/route.h"
#include "base/text.h"
#include "net/sha256.h"
#include "service/api/handlers.h"

namespace fleet::embedded {
extern const std::map<std::string_view, std::string_view> kDocuments;
}

namespace fleet::api {
namespace {

std::string name_at(std::string_view target) {
  if (match_route("/", target)) return "index.html";
  if (match_route("/openapi.json", target)) return "discovery.json";
  const auto names = match_route("/page/{name}", target);
  return names ? names->front() : "";
}

std::string_view type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".json") ? "application/json" : "text/javascript; charset=utf-8";
}

// The import map is the one script that has to be inline.
std::string content_policy() {
  constexpr std::string_view kOpening = R"(<script type="importmap">)";
  std::string_view map = embedded::kDocuments.at("index.html");
  map.remove_prefix(map.find(kOpening) + kOpening.size());
  return cat("default-src 'self'; script-src 'self' 'sha256-",
             net::base64_of(net::sha256(map.substr(0, map.find("</script>")))),
             "'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
}

}  // namespace

std::optional<net::HttpResponse> find_document(std::string_view target) {
  static const std::string policy = content_policy();
  const auto found = embedded::kDocuments.find(name_at(target));
  if (found == embedded::kDocuments.end()) return std::nullopt;
  return net::HttpResponse{200,
                           type_of(found->first),
                           std::string(found->second),
                           {{"Content-Security-Policy", policy},
                            {"X-Content-Type-Options", "nosniff"},
                            {"Referrer-Policy", "no-referrer"},
                            {"Cache-Control", "no-cache"}}};
}

}  // namespace fleet::api
