// What this package adds to the engine's tables when it is loaded.
#ifndef OCTET_TOOLKIT_TRAIN_OPERATORS_TABLES_H_
#define OCTET_TOOLKIT_TRAIN_OPERATORS_TABLES_H_

#include "graph/ops/families.h"
#include "kernels/portable/families.h"

namespace octet::internal {

Definitions TrainingDefinitions();
PortableEntries TrainingKernels();
PortableEntries TrainingChannelKernels();

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_OPERATORS_TABLES_H_
