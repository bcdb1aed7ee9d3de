// What a resumed run must share with the one that wrote its checkpoint.
#ifndef OCTET_TOOLKIT_TRAIN_RUN_IDENTITY_H_
#define OCTET_TOOLKIT_TRAIN_RUN_IDENTITY_H_

#include <map>
#include <string>

#include "octet/train.h"

namespace octet::internal {

// Hashes, each under the words that a message calls it by.
using RunIdentity = std::map<std::string, uint64_t>;

// Of the settings that decide the result. The length is not among them: a run may be extended.
RunIdentity IdentityOf(const TrainOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_RUN_IDENTITY_H_
