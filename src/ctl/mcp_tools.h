#pragma once

#include "ctl/request.h"

namespace fleet::ctl {

Json list_tools(bool allow_writes);
Result<std::string> call_tool(Client& client, const std::string& name, const Json& arguments, bool allow_writes);

}  // namespace fleet::ctl
