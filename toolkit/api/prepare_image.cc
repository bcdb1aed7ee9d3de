#include "engine/api/boundary.h"
#include "octet/data.h"
#include "toolkit/data/images/decode.h"
#include "toolkit/data/images/preprocessing.h"
#include "toolkit/data/inputs.h"

namespace octet {

Result<Tensor> PrepareImage(std::string_view file_bytes, const TensorInfo& input,
                            const Preprocessing& preprocessing) {
  return internal::AtBoundary([&]() -> absl::StatusOr<Tensor> {
    const internal::Port port{input.name, input.dtype, input.shape};
    OCTET_ASSIGN_OR_RETURN(const auto layout, internal::LayoutOf(port));
    OCTET_ASSIGN_OR_RETURN(const auto transforms,
                           internal::ResolvePreprocessing(preprocessing, port));
    internal::Picture picture;
    OCTET_ASSIGN_OR_RETURN(picture.pixels, internal::DecodeImage(file_bytes));
    OCTET_RETURN_IF_ERROR(internal::ApplyTransforms(transforms, picture));
    return internal::ConvertForInput(port, internal::ToModelLayout(picture.pixels, layout));
  });
}

}  // namespace octet
