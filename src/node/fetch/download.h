#pragma once

#include "node/builds/progress.h"
#include "node/fetch/limits.h"
#include "wire/server_template.h"

namespace fleet::node {

// Makes `path` the build's archive, checked against its hash. It carries on from what is there, and blocks.
// No error repeats the URL's query or password.
Result<> download(const wire::Build& build, const std::string& path, Progress& progress);

}  // namespace fleet::node
