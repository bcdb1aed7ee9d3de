// Data from a source that can be read only once, such as a stream.
//
//   auto spool = octet::CallSpool::Create();
//   while (camera.Read(pixels)) spool->Append({{"image", octet::TensorView(pixels, shape)}});
//   auto report = octet::Quantize("model.onnx", spool->data(), "model.int8.onnx");
#ifndef OCTET_SPOOL_H_
#define OCTET_SPOOL_H_

#include <memory>
#include <vector>

#include "octet/data.h"

namespace octet {

// Keeps calls in a file without a name, in $TMPDIR or /tmp, so that the toolkit can read them
// again and memory holds only their shapes. The file is gone with the spool and its data, or with
// the process.
class OCTET_API CallSpool {
 public:
  static Result<CallSpool> Create();

  // Copies the arrays of one call, as Data::read gives them. Not while the data is being read.
  Result<void> Append(const std::vector<Input>& arrays);

  // The calls so far.
  Data data() const;

 private:
  struct File;
  explicit CallSpool(std::shared_ptr<File> file);
  std::shared_ptr<File> file_;
};

}  // namespace octet

#endif  // OCTET_SPOOL_H_
