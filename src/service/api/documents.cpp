#include "service/api/documents.h"

#include <array>

#include "base/route.h"

namespace fleet::embedded {
extern const std::string_view kOpenApi, kPageHtml, kPageCss, kPageMain, kPageApi, kPageDom, kPageServers, kPageDetail,
    kPageSettings;
}

namespace fleet::api {
namespace {

struct Document {
  std::string_view path;
  std::string_view type;
  const std::string_view* text;
};

constexpr std::string_view kScript = "text/javascript; charset=utf-8";
constexpr auto kDocuments = std::to_array<Document>({
    {"/", "text/html; charset=utf-8", &embedded::kPageHtml},
    {"/page/page.css", "text/css; charset=utf-8", &embedded::kPageCss},
    {"/page/main.js", kScript, &embedded::kPageMain},
    {"/page/api.js", kScript, &embedded::kPageApi},
    {"/page/dom.js", kScript, &embedded::kPageDom},
    {"/page/servers.js", kScript, &embedded::kPageServers},
    {"/page/detail.js", kScript, &embedded::kPageDetail},
    {"/page/settings.js", kScript, &embedded::kPageSettings},
    {"/openapi.json", "application/json", &embedded::kOpenApi},
});

}  // namespace

std::optional<net::HttpResponse> find_document(std::string_view target) {
  for (const Document& document : kDocuments) {
    if (!match_route(document.path, target)) continue;
    return net::HttpResponse{
        200,
        document.type,
        std::string(*document.text),
        {{"Content-Security-Policy",
          "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Cache-Control", "no-cache"}}};
  }
  return std::nullopt;
}

}  // namespace fleet::api
