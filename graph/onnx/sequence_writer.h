// Sequences of tensors, and the tensor operators that stand for each operation on them.
#ifndef OCTET_GRAPH_ONNX_SEQUENCE_WRITER_H_
#define OCTET_GRAPH_ONNX_SEQUENCE_WRITER_H_

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "graph/ir/builder.h"

namespace octet::internal {

using Values = std::vector<std::string>;

// Its tensors are known at import, so it costs nothing at run time.
struct ListedSequence {
  Values items;
  DType dtype = DType::kFloat32;  // While it has no items.
};

// The slices [starts[i], ends[i]) of one tensor, whose number may depend on its shape.
struct SlicedSequence {
  std::string tensor;
  int64_t axis = 0;
  bool squeezed = false;
  std::string starts;
  std::string ends;
};

// Any sequence, as two tensors that can pass through a Loop or an If. `data` is a vector of all
// elements. `table` has a row for each tensor: its bounds in `data`, its rank, and its extents.
struct PackedSequence {
  std::string data;
  std::string table;
};

using Sequence = std::variant<ListedSequence, SlicedSequence, PackedSequence>;

// Appends nodes, named after `name`, to a graph. A position is a value, and counts from the end if
// it is negative; one that is out of range fails when the graph runs.
class SequenceWriter {
 public:
  SequenceWriter(Graph& graph, NamePool& names, std::string name)
      : builder_(graph, names), name_(std::move(name)) {}

  // As SplitToSequence; `sizes` may be omitted.
  Sequence Split(const std::string& tensor, const std::string& sizes, int64_t axis, bool keep_axis);
  std::string Length(const Sequence& sequence);
  std::string At(const Sequence& sequence, const std::string& position);
  // Without a position, these two work at the end.
  Sequence Insert(const Sequence& sequence, const std::string& tensor, const std::string& position);
  Sequence Erase(const Sequence& sequence, const std::string& position);
  // As ConcatFromSequence.
  std::string Join(const Sequence& sequence, int64_t axis, bool new_axis);
  PackedSequence Pack(const Sequence& sequence);

  // Adds a Loop of `count` trips. `step` writes its body, and returns the next carried values.
  using Step = std::function<Values(SequenceWriter&, const std::string& trip, const Values&)>;
  Values Repeat(const std::string& count, const Values& initial, const Step& step);

  GraphBuilder& builder() { return builder_; }

 private:
  std::string Add(Operator op, Values inputs);
  std::string Constant(Tensor value);
  std::string Int(int64_t value) { return Constant(MakeScalar(value)); }
  std::string Ints(const Shape& values) { return Constant(MakeVector(values)); }
  std::string Flat(const std::string& tensor) { return Add("Reshape", {tensor, Ints({-1})}); }
  // A position as an int64 scalar.
  std::string Index(const std::string& position);
  // Its place among `count` items, if it is a constant from -count to `last`.
  std::optional<int64_t> KnownIndex(const std::string& position, int64_t count, int64_t last);
  // Gives `value`, from a node named after `rule` that fails unless the condition holds.
  std::string Require(const std::string& condition, const std::string& value, const char* rule);
  // A packed sequence without items, of the type of the tensor `like`.
  PackedSequence EmptyLike(const std::string& like);
  PackedSequence InsertPacked(const PackedSequence& packed, const std::string& tensor,
                              const std::string& position = "");

  GraphBuilder builder_;
  std::string name_;
};

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_SEQUENCE_WRITER_H_
