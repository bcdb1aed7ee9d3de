// What ranks send each other: tensors, which may be placeholders or undefined.
#ifndef OCTET_QUANT_TEAM_PARCEL_H_
#define OCTET_QUANT_TEAM_PARCEL_H_

#include <string>
#include <string_view>
#include <vector>

#include "quant/samples/dataset.h"

namespace octet::internal {

using Parcel = std::vector<Tensor>;

std::string Pack(const Parcel& parcel);
Parcel Unpack(std::string_view packed);

Tensor TextTensor(std::string_view text);
std::string TextOf(const Tensor& tensor);

// Appends a batch to a parcel, and takes the last one off again.
void PushBatch(const Batch& batch, Parcel& parcel);
Batch PopBatch(Parcel& parcel);

}  // namespace octet::internal

#endif  // OCTET_QUANT_TEAM_PARCEL_H_
