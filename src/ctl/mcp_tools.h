#pragma once

#include "ctl/request.h"

namespace fleet::ctl {

Json list_tools();
Result<std::string> call_tool(Client& client, const std::string& name, const Json& arguments);

}  // namespace fleet::ctl
