#pragma once

#include "ctl/client.h"
#include "ctl/push/local_folder.h"

// These two show their progress on stderr.
namespace fleet::ctl {

Result<LocalFolder> read_folder(const std::string& path, const std::string& left_out = "");
Result<int64_t> push_folder(const Client& client, LocalFolder& folder);  // It gives the bytes that it has sent.

}  // namespace fleet::ctl
