#pragma once

#include "service/files/evidence.h"
#include "service/files/pushes.h"
#include "service/files/sweeper.h"

namespace fleet::files {

// Discovery's store of files. Its threads keep a sweep from holding up a push, and either from holding up a node.
struct Files {
  Files(service::Context& context, deployments::DeploymentCache& cache, const Storage::Open& storage)
      : catalog(context.store),
        pushes(context, catalog, storage),
        sweeper(context, cache, catalog, storage),
        evidence(context, catalog, storage),
        reads(context.scheduler, storage) {}

  Catalog catalog;
  Pushes pushes;
  Sweeper sweeper;
  Evidence evidence;
  StorageThread reads;
};

}  // namespace fleet::files
