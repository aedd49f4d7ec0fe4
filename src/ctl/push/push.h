#pragma once

#include "chunks/client/files_client.h"
#include "ctl/push/local_folder.h"

namespace fleet::ctl {

// Makes the folder a build of Discovery's, sending only the chunks that no earlier build has. It gives the bytes that
// it has sent. `on_progress` counts them before compression, and is called from one thread at a time.
Result<int64_t> push(const chunks::FilesClient::Settings& settings, LocalFolder& folder,
                     const LocalFolder::OnProgress& on_progress);

}  // namespace fleet::ctl
