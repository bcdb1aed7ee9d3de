#include "octet/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "engine/api/boundary.h"
#include "graph/base/tensor.h"

namespace octet {

struct CallSpool::File {
  struct Entry {
    std::string name;
    DType dtype;
    Shape shape;
    off_t offset;
  };

  std::string folder;
  int descriptor = -1;
  off_t size = 0;
  std::vector<std::vector<Entry>> calls;

  ~File() {
    if (descriptor >= 0) close(descriptor);
  }

  absl::Status Failure(int error) const {
    const std::string message =
        absl::StrCat(folder, ": cannot keep the data in a temporary file: ", std::strerror(error),
                     "; set TMPDIR to a writable folder with room, or give fewer samples");
    const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    return full ? absl::ResourceExhaustedError(message) : absl::UnavailableError(message);
  }

  // `move` is pread or pwrite.
  absl::Status Transfer(const auto& move, Tensor& tensor, off_t offset) const {
    for (size_t done = 0; done < tensor.bytes();) {
      const ssize_t moved = move(descriptor, static_cast<char*>(tensor.data()) + done,
                                 tensor.bytes() - done, offset + static_cast<off_t>(done));
      if (moved < 0 && errno == EINTR) continue;
      if (moved <= 0) return Failure(moved < 0 ? errno : EIO);
      done += moved;
    }
    return absl::OkStatus();
  }

  absl::Status Append(const std::vector<Input>& arrays) {
    std::vector<Entry> call;
    for (const auto& [name, view] : arrays) {
      OCTET_RETURN_IF_ERROR(internal::CheckShape(view.dtype, view.shape));
      Tensor tensor(view.dtype, view.shape, const_cast<void*>(view.data));
      OCTET_REQUIRE(SizeOf(view.dtype) > 0 && (view.data || tensor.size() == 0), "array '", name,
                    "' has no type or no data");
      OCTET_REQUIRE(std::ranges::find(call, name, &Entry::name) == call.end(), "array '", name,
                    "' is given twice");
      OCTET_RETURN_IF_ERROR(Transfer(pwrite, tensor, size));
      call.push_back({name, view.dtype, view.shape, size});
      size += static_cast<off_t>(tensor.bytes());
    }
    calls.push_back(std::move(call));
    return absl::OkStatus();
  }

  absl::StatusOr<std::map<std::string, Tensor>> Read(int64_t index) const {
    OCTET_REQUIRE(index >= 0 && index < std::ssize(calls), "there is no call ", index);
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, dtype, shape, offset] : calls[index]) {
      tensors[name] = Tensor::Uninitialized(dtype, shape);
      OCTET_RETURN_IF_ERROR(Transfer(pread, tensors[name], offset));
    }
    return tensors;
  }
};

CallSpool::CallSpool(std::shared_ptr<File> file) : file_(std::move(file)) {}

Result<CallSpool> CallSpool::Create() {
  return internal::AtBoundary([]() -> absl::StatusOr<CallSpool> {
    auto file = std::make_shared<File>();
    const char* folder = std::getenv("TMPDIR");
    file->folder = folder != nullptr && *folder != 0 ? folder : "/tmp";
    std::string path = file->folder + "/octet-XXXXXX";
    file->descriptor = mkostemp(path.data(), O_CLOEXEC);
    if (file->descriptor < 0 || unlink(path.c_str()) != 0) return file->Failure(errno);
    return CallSpool(std::move(file));
  });
}

Result<void> CallSpool::Append(const std::vector<Input>& arrays) {
  return internal::AtBoundary([&] { return file_->Append(arrays); });
}

Data CallSpool::data() const {
  const auto read = [file = file_](int64_t index) {
    return internal::AtBoundary([&] { return file->Read(index); });
  };
  return {.read = read, .calls = std::ssize(file_->calls)};
}

}  // namespace octet
