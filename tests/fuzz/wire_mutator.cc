// Mutates one field of a protobuf message and keeps the lengths around it right. Most plain byte
// mutations of a model would end in the parser.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr int64_t kEdgeNumbers[] = {
    0,  1,  2,  3,       4,         5,         7,         9,         10,        16,
    -1, -2, -5, 1 << 16, INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 62, INT64_MAX, INT64_MIN};

struct Field {
  uint64_t tag = 0;
  uint64_t number = 0;
  std::string bytes;
};

std::optional<uint64_t> TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 127U} << shift;
    if (byte < 128) return value;
  }
  return std::nullopt;
}

void AppendVarint(uint64_t value, std::string& bytes) {
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  bytes += static_cast<char>(value);
}

// Empty unless the bytes are a message.
std::vector<Field> Parse(std::string_view bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    Field& field = fields.emplace_back(TakeVarint(bytes).value_or(0));
    const uint64_t type = field.tag & 7;
    std::optional<uint64_t> number;
    if (type == kVarint || type == kBytes) number = TakeVarint(bytes);
    if (type == kFixed32 || type == kFixed64) number = type == kFixed32 ? 4 : 8;
    if (field.tag < 8 || !number) return {};
    field.number = *number;
    if (type == kVarint) continue;
    if (*number > bytes.size()) return {};
    field.bytes = bytes.substr(0, *number);
    bytes.remove_prefix(*number);
  }
  return fields;
}

std::string Serialize(const std::vector<Field>& fields) {
  std::string bytes;
  for (const Field& field : fields) {
    AppendVarint(field.tag, bytes);
    if ((field.tag & 7) == kVarint) AppendVarint(field.number, bytes);
    if ((field.tag & 7) == kBytes) AppendVarint(field.bytes.size(), bytes);
    bytes += field.bytes;
  }
  return bytes;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  // `path` stands for the tags that lead to the message.
  std::string Mutate(std::string bytes, uint64_t path = 0, int depth = 0) {
    constexpr int kDeepest = 12;
    std::vector<Field> fields = Parse(bytes);
    if (fields.empty() || depth > kDeepest) return MutateLeaf(std::move(bytes));
    // Half of the time by size, which favours the graph over the small fields beside it.
    size_t index = random_() % fields.size();
    for (size_t i = 0, total = 0; i < fields.size() && (depth == 0 || random_() % 2 == 0); ++i) {
      total += fields[i].bytes.size() + 1;
      if (random_() % total <= fields[i].bytes.size()) index = i;
    }
    Field& field = fields[index];
    path = path * 251 + field.tag;
    Field& seen = SeenAt(path);
    const Field earlier = std::exchange(seen, field);
    const unsigned choice = depth == 0 ? 15 : random_() % 16;
    if (choice == 0) {
      fields.erase(fields.begin() + static_cast<int64_t>(index));
    } else if (choice == 1) {
      fields.push_back(earlier.tag == 0 ? field : earlier);
    } else if (choice < 4 && earlier.tag != 0) {
      field = earlier;
    } else if ((field.tag & 7) == kVarint) {
      field.number = EdgeNumber();
    } else if ((field.tag & 7) == kBytes) {
      field.bytes = Mutate(field.bytes, path, depth + 1);
    } else {
      LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(field.bytes.data()), field.bytes.size(),
                       field.bytes.size());
    }
    return Serialize(fields);
  }

 private:
  // The last field met in such a place, in any input: another operator, attribute or tensor.
  static Field& SeenAt(uint64_t path) {
    static std::vector<Field> seen(4093);
    return seen[path % seen.size()];
  }

  int64_t EdgeNumber() { return kEdgeNumbers[random_() % std::size(kEdgeNumbers)]; }

  // A name, or the values of a tensor.
  std::string MutateLeaf(std::string bytes) {
    const int64_t number = EdgeNumber();
    const size_t at = bytes.empty() ? 0 : random_() % bytes.size();
    if (bytes.size() >= 8 && bytes.size() % 8 == 0 && random_() % 2 == 0)
      return bytes.replace(at / 8 * 8, 8, reinterpret_cast<const char*>(&number), 8);
    if (bytes.empty() || random_() % 2 == 0) {
      std::string varint;
      AppendVarint(number, varint);
      return bytes.replace(at, 1, varint);
    }
    bytes.resize(
        LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), bytes.size(), bytes.size()));
    return bytes;
  }

  std::minstd_rand random_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (seed % 16 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string bytes = Mutator(seed).Mutate({reinterpret_cast<const char*>(data), size});
  return std::copy_n(bytes.begin(), std::min(bytes.size(), most), data) - data;
}
