// Prints one of our OpenAPI documents, from its program's table of routes. `make openapi` writes both to docs/openapi/.

#include <cstdio>
#include <stdexcept>

#include "openapi/document.h"

int main(int argc, char** argv) {
  using namespace fleet::api;
  const std::string_view name = argc == 2 ? argv[1] : "";
  if (name != "discovery" && name != "sdk") {
    std::fputs("usage: print-openapi discovery|sdk\n", stderr);
    return 2;
  }
  try {
    std::puts(to_json(name == "sdk" ? sdk_document() : discovery_document()).dump().c_str());
  } catch (const std::logic_error& mistake) {
    std::fprintf(stderr, "print-openapi: %s\n", mistake.what());
    return 1;
  }
}
