#include "quant/team/parcel.h"

#include <cstring>

namespace octet::internal {

std::string Pack(const Parcel& parcel) {
  std::string packed;
  const auto add = [&packed](int64_t number) {
    packed.append(reinterpret_cast<const char*>(&number), sizeof(number));
  };
  for (const Tensor& tensor : parcel) {
    add(static_cast<int64_t>(tensor.dtype()));
    add(tensor.rank());
    for (const int64_t extent : tensor.shape()) add(extent);
    add(HasData(tensor) ? 1 : 0);
    if (HasData(tensor)) packed.append(tensor.data<char>(), tensor.bytes());
  }
  return packed;
}

Parcel Unpack(std::string_view packed) {
  const auto take = [&packed](void* target, size_t bytes) {
    packed.remove_prefix(packed.copy(static_cast<char*>(target), bytes));
  };
  const auto next = [&take] {
    int64_t number = 0;
    take(&number, sizeof(number));
    return number;
  };
  Parcel parcel;
  while (!packed.empty()) {
    const auto dtype = static_cast<DType>(next());
    Shape shape(next());
    for (int64_t& extent : shape) extent = next();
    Tensor& tensor = parcel.emplace_back(next() != 0 ? Tensor::Uninitialized(dtype, shape)
                                                     : Placeholder(dtype, shape));
    if (HasData(tensor)) take(tensor.data(), tensor.bytes());
  }
  return parcel;
}

Tensor TextTensor(std::string_view text) {
  return MakeVector(std::vector<uint8_t>(text.begin(), text.end()));
}

std::string TextOf(const Tensor& tensor) { return {tensor.data<char>(), tensor.bytes()}; }

void PushBatch(const Batch& batch, Parcel& parcel) {
  parcel.insert(parcel.end(), batch.inputs.begin(), batch.inputs.end());
  parcel.insert(parcel.end(), {batch.labels, TextTensor(batch.source),
                               MakeVector<int64_t>({std::ssize(batch.inputs), batch.first_sample,
                                                    batch.samples, batch.padding})});
}

Batch PopBatch(Parcel& parcel) {
  const std::vector<int64_t> numbers = ToInts(parcel.back());
  const auto labels = parcel.end() - 3;
  const auto inputs = labels - numbers[0];
  Batch batch{{inputs, labels}, labels[0], numbers[1], numbers[2], numbers[3], TextOf(labels[1])};
  parcel.erase(inputs, parcel.end());
  return batch;
}

}  // namespace octet::internal
