// A recipe's dataloader: where samples come from, and how images become the model's input.
#ifndef OCTET_TOOLKIT_RECIPE_DATALOADER_H_
#define OCTET_TOOLKIT_RECIPE_DATALOADER_H_

#include <string>

#include "octet/data.h"
#include "toolkit/data/sources/open.h"
#include "toolkit/recipe/schema.h"

namespace octet::internal {

Key DataLoaderKey();
// `postprocess`, which stands beside a dataloader.
Key PostprocessKey();

// What the dataloaders of one recipe share.
struct LoaderContext {
  std::string file;
  std::string framework;  // Some transforms differ between frameworks.
  int64_t seed = 0;
};

// Both trees are resolved, and may be absent. Nothing is opened: what is missing, or what Octet
// lacks, fails in OpenData.
absl::StatusOr<Data> ReadDataLoader(const Tree& loader, const Tree& postprocess,
                                    const LoaderContext& context, Notes& notes);

// The dataloader that gives the same samples again; absent if there is nothing to say. It names a
// dataset only if the recipe did, so that a model's bytes do not depend on where --data lies.
// `preprocess_record` is OpenedData's.
Tree RecordDataLoader(const Data& data, const std::string& preprocess_record);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_DATALOADER_H_
