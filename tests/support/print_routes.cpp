// Prints Discovery's routes, one to a line.

#include <cstdio>

#include "base/text.h"
#include "service/api/routes.h"

int main() {
  for (const fleet::api::Route& route : fleet::api::routes()) {
    std::puts(fleet::cat(route.method, " ", route.pattern).c_str());
  }
}
