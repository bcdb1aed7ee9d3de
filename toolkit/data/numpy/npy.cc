#include "toolkit/data/numpy/npy.h"

#include <algorithm>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graph/base/limits.h"

namespace octet::internal {
namespace {

constexpr uint32_t kMaxHeaderBytes = 1 << 16;
constexpr int64_t kFortranBlockBytes = 32 << 20;
constexpr std::string_view kRemedy = "; save it again with numpy.save or numpy.savez";

struct TypeCode {
  std::string_view code;
  DType dtype;
};
constexpr TypeCode kTypeCodes[] = {
    {"f2", DType::kFloat16}, {"f4", DType::kFloat32}, {"f8", DType::kFloat64},
    {"i1", DType::kInt8},    {"i2", DType::kInt16},   {"i4", DType::kInt32},
    {"i8", DType::kInt64},   {"u1", DType::kUint8},   {"u2", DType::kUint16},
    {"u4", DType::kUint32},  {"u8", DType::kUint64},  {"b1", DType::kBool},
};

struct Header {
  std::string type;                 // As written, such as "<f4".
  DType dtype = DType::kUndefined;  // Undefined unless the elements are real numbers.
  bool fortran_order = false;
  Shape shape;
  uint64_t data_offset = 0;
};

// The text after "'key':" in the header's Python dictionary.
std::string_view ValueOf(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  if (colon == std::string_view::npos) return {};
  return absl::StripLeadingAsciiWhitespace(dictionary.substr(colon + 1));
}

absl::StatusOr<Header> ParseDictionary(std::string_view text) {
  const std::string_view type = ValueOf(text, "descr");
  const std::string_view order = ValueOf(text, "fortran_order");
  const std::string_view shape = ValueOf(text, "shape");
  OCTET_REQUIRE(!type.empty() && (order.starts_with("True") || order.starts_with("False")) &&
                    shape.starts_with('(') && shape.find(')') != std::string_view::npos,
                "its header is damaged", kRemedy);
  Header header{.fortran_order = order.starts_with("True")};
  header.type = type[0] == '[' ? "record" : type.substr(1, type.find(type[0], 1) - 1).substr(0, 16);
  for (const TypeCode& known : kTypeCodes) {
    if (header.type.size() == 3 && header.type.ends_with(known.code)) header.dtype = known.dtype;
  }
  for (std::string_view extent : absl::StrSplit(shape.substr(1, shape.find(')') - 1),
                                                absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    OCTET_REQUIRE(absl::SimpleAtoi(extent, &header.shape.emplace_back()) &&
                      header.shape.back() >= 0 && header.shape.size() <= kMaxRank,
                  "its shape is damaged", kRemedy);
  }
  return header;
}

absl::StatusOr<Header> ReadHeader(const ByteSource& source) {
  char start[12];
  OCTET_REQUIRE(source.size >= sizeof(start), "is cut short", kRemedy);
  OCTET_RETURN_IF_ERROR(source.read(0, start));
  OCTET_REQUIRE(std::string_view(start, 6) == kNpyMagic, "is not a NumPy array", kRemedy);
  OCTET_REQUIRE(start[6] >= 1 && start[6] <= 3, "has an unknown .npy version", kRemedy);
  const size_t length_bytes = start[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, start + 8, length_bytes);
  const uint64_t end = 8 + length_bytes + length;
  OCTET_REQUIRE(length <= kMaxHeaderBytes && end > sizeof(start) && end <= source.size,
                "its header is damaged or cut short", kRemedy);
  std::string text(start, sizeof(start));
  text.resize(end);
  OCTET_RETURN_IF_ERROR(source.read(sizeof(start), std::span(text).subspan(sizeof(start))));
  OCTET_ASSIGN_OR_RETURN(Header header, ParseDictionary(text.substr(8 + length_bytes)));
  header.data_offset = end;
  return header;
}

// Only a row is held to the limit on tensors: the whole array is never in memory.
absl::Status CheckSize(const Header& header, uint64_t file_size) {
  Shape row = header.shape;
  const uint64_t rows = row.empty() ? 1 : std::exchange(row[0], 1);
  OCTET_RETURN_IF_ERROR(CheckShape(header.dtype, row));
  const uint64_t row_bytes = Product(row) * SizeOf(header.dtype);
  OCTET_REQUIRE(row_bytes == 0 || rows <= (file_size - header.data_offset) / row_bytes,
                "is cut short: ", file_size, " bytes cannot hold ", Name(header.dtype),
                ToString(header.shape), "; copy or save it again");
  return absl::OkStatus();
}

class RowReader {
 public:
  RowReader(Header header, ByteSource source)
      : header_(std::move(header)), source_(std::move(source)) {}

  absl::StatusOr<Tensor> Read(int64_t first, int64_t count) {
    if (!header_.fortran_order || header_.shape.size() < 2 || row_bytes() == 0) {
      OCTET_ASSIGN_OR_RETURN(Tensor rows, Allocate(count));
      OCTET_RETURN_IF_ERROR(source_.read(header_.data_offset + first * row_bytes(),
                                         {rows.data<char>(), rows.bytes()}));
      return ToNative(std::move(rows));
    }
    const std::scoped_lock lock(mutex_);
    if (!block_.defined() || first < block_first_ ||
        first + count > block_first_ + block_.shape()[0]) {
      const int64_t rows = std::max(count, kFortranBlockBytes / row_bytes());
      OCTET_ASSIGN_OR_RETURN(block_,
                             ReadFortranRows(first, std::min(rows, header_.shape[0] - first)));
      block_first_ = first;
    }
    return Clone(SliceRows(block_, first - block_first_, count));
  }

 private:
  int64_t element_bytes() const { return static_cast<int64_t>(SizeOf(header_.dtype)); }
  int64_t row_bytes() const { return Product(header_.shape, 1) * element_bytes(); }

  absl::StatusOr<Tensor> Allocate(int64_t rows) const {
    Shape shape = header_.shape;
    if (!shape.empty()) shape[0] = rows;
    return AllocateTensor(header_.dtype, std::move(shape));
  }

  Tensor ToNative(Tensor tensor) const {
    const std::span bytes(tensor.data<uint8_t>(), tensor.bytes());
    if (header_.dtype == DType::kBool) {
      for (uint8_t& byte : bytes) byte = byte != 0;
    }
    if (header_.type[0] == '>') {
      for (auto element = bytes.begin(); element != bytes.end(); element += element_bytes()) {
        std::reverse(element, element + element_bytes());
      }
    }
    return tensor;
  }

  // In Fortran order the first axis is the fastest, so any row takes a pass over the whole file.
  absl::StatusOr<Tensor> ReadFortranRows(int64_t first, int64_t count) const {
    OCTET_ASSIGN_OR_RETURN(Tensor rows, Allocate(count));
    const Shape& shape = header_.shape;
    const Shape strides = DenseStrides(rows.shape());
    const int64_t size = element_bytes();
    std::vector<char> column(count * size);
    for (int64_t index = 0; index < strides[0]; ++index) {
      OCTET_RETURN_IF_ERROR(
          source_.read(header_.data_offset + (index * shape[0] + first) * size, column));
      int64_t place = 0;
      int64_t rest = index;
      for (size_t axis = 1; axis < shape.size(); rest /= shape[axis++]) {
        place += rest % shape[axis] * strides[axis];
      }
      for (int64_t row = 0; row < count; ++row) {
        std::memcpy(rows.data<char>() + (row * strides[0] + place) * size, &column[row * size],
                    size);
      }
    }
    return ToNative(std::move(rows));
  }

  const Header header_;
  const ByteSource source_;
  std::mutex mutex_;
  Tensor block_;  // The Fortran-order rows that were read last.
  int64_t block_first_ = 0;
};

}  // namespace

absl::StatusOr<Array> OpenNpy(std::string name, ByteSource source) {
  OCTET_ASSIGN_OR_RETURN(Header header, ReadHeader(source));
  Array array{std::move(name), header.dtype, header.shape};
  if (header.dtype == DType::kUndefined) {
    // An archive may hold file names or notes beside the arrays that the model takes.
    array.read_rows = [name = array.name, type = header.type](int64_t, int64_t) {
      return absl::StatusOr<Tensor>(Invalid(
          "array '", name, "' has type ", type,
          "; save real numbers, not text, objects or complex numbers: x.astype('float32')"));
    };
    return array;
  }
  OCTET_RETURN_IF_ERROR(CheckSize(header, source.size));
  const auto reader = std::make_shared<RowReader>(std::move(header), std::move(source));
  array.read_rows = [reader](int64_t first, int64_t count) { return reader->Read(first, count); };
  return array;
}

absl::StatusOr<std::string> NpyHeader(DType dtype, const Shape& shape) {
  const auto* type = std::ranges::find(kTypeCodes, dtype, &TypeCode::dtype);
  OCTET_REQUIRE(type != std::end(kTypeCodes), "NumPy has no type ", Name(dtype));
  std::string text = absl::StrCat("{'descr': '", SizeOf(dtype) == 1 ? "|" : "<", type->code,
                                  "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  constexpr int64_t kPrefixBytes = 10;
  text.resize(RoundUp(kPrefixBytes + static_cast<int64_t>(text.size()) + 1, 64) - kPrefixBytes,
              ' ');
  text.back() = '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()),
                                     static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kNpyMagic, std::string_view(version_and_length, 4), text);
}

}  // namespace octet::internal
