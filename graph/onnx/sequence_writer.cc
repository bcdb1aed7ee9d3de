#include "graph/onnx/sequence_writer.h"

#include <memory>
#include <utility>

#include "graph/base/limits.h"
#include "graph/passes/casts.h"
#include "graph/passes/renaming.h"

namespace octet::internal {
namespace {

// Each change to a list copies it, so longer ones are packed.
constexpr int64_t kMaxListed = 1024;
// The columns of a packed sequence's table.
enum Column : int64_t { kStart, kEnd, kRank, kExtents, kColumns = kExtents + kMaxRank };

Operator ConcatAlong(int64_t axis) { return {"Concat", {{"axis", axis}}}; }

}  // namespace

std::string SequenceWriter::Add(Operator op, Values inputs) {
  const std::string hint = absl::StrCat(name_, "/", op.type);
  return builder_.Add(std::move(op), std::move(inputs), hint);
}

std::string SequenceWriter::Constant(Tensor value) {
  return builder_.Constant(name_ + "/constant", std::move(value));
}

std::string SequenceWriter::Index(const std::string& position) {
  return Add("Reshape", {Add(CastTo(DType::kInt64), {position}), Ints({})});
}

std::optional<int64_t> SequenceWriter::KnownIndex(const std::string& position, int64_t count,
                                                  int64_t last) {
  const Tensor* constant = builder_.graph().Constant(position);
  int64_t index = last;
  if (!position.empty()) {
    if (constant == nullptr || constant->size() != 1) return std::nullopt;
    index = ToInts(*constant)[0];
  }
  if (index < -count || index > last) return std::nullopt;
  return index < 0 ? index + count : index;
}

std::string SequenceWriter::Require(const std::string& condition, const std::string& value,
                                    const char* rule) {
  const std::string failures = Add(CastTo(DType::kInt64), {Add("Not", {condition})});
  return builder_.Add("Gather", {Add("Unsqueeze", {value, Ints({0})}), failures},
                      absl::StrCat(name_, "/", rule));
}

Sequence SequenceWriter::Split(const std::string& tensor, const std::string& sizes, int64_t axis,
                               bool keep_axis) {
  const Tensor* known = builder_.graph().Constant(sizes);
  if (known != nullptr && known->rank() == 1 && known->size() > 0 && known->size() <= kMaxListed) {
    ListedSequence listed;
    for (int64_t i = 0; i < known->size(); ++i)
      listed.items.push_back(builder_.names().Take(absl::StrCat(name_, "/", i)));
    builder_.AddWriting({"Split", {{"axis", axis}}}, {tensor, Ints(ToInts(*known))}, listed.items);
    return listed;
  }
  const std::string extent = Add("Gather", {Add("Shape", {tensor}), Int(axis)});
  const std::string given = sizes.empty() ? Int(1) : Add(CastTo(DType::kInt64), {sizes});
  const std::string total = Add({"ReduceSum", {{"keepdims", 0}}}, {Flat(given)});
  // A scalar size repeats until it covers the axis. A list of sizes must do so at once.
  const std::string repeats = Add("Equal", {Add("Size", {Add("Shape", {given})}), Int(0)});
  const std::string step = Add("Where", {repeats, total, Int(1)});
  const std::string needed = Add("Div", {Add("Add", {extent, Add("Sub", {step, Int(1)})}), step});
  const std::string count =
      Require(Add("Or", {repeats, Add("Equal", {total, extent})}),
              Add("Where", {repeats, needed, Int(1)}), "the sizes must add up to the extent");
  const std::string all = Add("Tile", {Flat(given), Flat(count)});
  const std::string ends = Add("CumSum", {all, Int(0)});
  // PyTorch writes unbind with a size of 1, and ONNX Runtime drops the axis then too.
  const bool by_ones = sizes.empty() || (known != nullptr && ToInts(*known) == Shape{1});
  return SlicedSequence{tensor, axis, by_ones && !keep_axis, Add("Sub", {ends, all}), ends};
}

std::string SequenceWriter::Length(const Sequence& sequence) {
  if (const auto* listed = std::get_if<ListedSequence>(&sequence))
    return Int(std::ssize(listed->items));
  if (const auto* sliced = std::get_if<SlicedSequence>(&sequence))
    return Add("Size", {sliced->ends});
  return Add("Gather", {Add("Shape", {std::get<PackedSequence>(sequence).table}), Int(0)});
}

std::string SequenceWriter::At(const Sequence& sequence, const std::string& position) {
  if (const auto* listed = std::get_if<ListedSequence>(&sequence)) {
    const int64_t count = std::ssize(listed->items);
    if (const auto index = KnownIndex(position, count, count - 1)) return listed->items[*index];
  }
  if (const auto* sliced = std::get_if<SlicedSequence>(&sequence)) {
    if (sliced->squeezed)
      return Add({"Gather", {{"axis", sliced->axis}}}, {sliced->tensor, Index(position)});
    const std::string index = Flat(Index(position));
    return Add("Slice", {sliced->tensor, Add("Gather", {sliced->starts, index}),
                         Add("Gather", {sliced->ends, index}), Ints({sliced->axis})});
  }
  const PackedSequence packed = Pack(sequence);
  const std::string row = Add("Gather", {packed.table, Index(position)});
  const auto column = [&](Column index) { return Add("Gather", {row, Ints({index})}); };
  const std::string first = Ints({kExtents});
  const std::string shape = Add("Slice", {row, first, Add("Add", {first, column(kRank)})});
  return Add({"Reshape", {{"allowzero", 1}}},
             {Add("Slice", {packed.data, column(kStart), column(kEnd)}), shape});
}

PackedSequence SequenceWriter::InsertPacked(const PackedSequence& packed, const std::string& tensor,
                                            const std::string& position) {
  const std::string data = Add(ConcatAlong(0), {packed.data, Flat(tensor)});
  const std::string shape = Add("Shape", {tensor});
  const std::string padded =
      Add(ConcatAlong(0), {Add("Shape", {packed.data}), Add("Shape", {data}), Add("Shape", {shape}),
                           shape, Ints(Shape(kMaxRank))});
  const std::string row =
      Add("Unsqueeze", {Add("Slice", {padded, Ints({0}), Ints({kColumns})}), Ints({0})});
  if (position.empty()) return {data, Add(ConcatAlong(0), {packed.table, row})};
  const std::string index = Index(position);
  const std::string cut = Flat(Require(Add("LessOrEqual", {Add("Abs", {index}), Length(packed)}),
                                       index, "the position must be inside the sequence"));
  return {data, Add(ConcatAlong(0), {Add("Slice", {packed.table, Ints({0}), cut}), row,
                                     Add("Slice", {packed.table, cut, Ints({INT64_MAX})})})};
}

Sequence SequenceWriter::Insert(const Sequence& sequence, const std::string& tensor,
                                const std::string& position) {
  if (const auto* listed = std::get_if<ListedSequence>(&sequence)) {
    const int64_t count = std::ssize(listed->items);
    if (const auto index = KnownIndex(position, count, count); index && count < kMaxListed) {
      ListedSequence longer = *listed;
      longer.items.insert(longer.items.begin() + *index, tensor);
      return longer;
    }
  }
  return InsertPacked(Pack(sequence), tensor, position);
}

Sequence SequenceWriter::Erase(const Sequence& sequence, const std::string& position) {
  if (const auto* listed = std::get_if<ListedSequence>(&sequence)) {
    // The last item stays, since it alone tells the type.
    const int64_t count = std::ssize(listed->items);
    if (const auto index = KnownIndex(position, count, count - 1); index && count > 1) {
      ListedSequence shorter = *listed;
      shorter.items.erase(shorter.items.begin() + *index);
      return shorter;
    }
  }
  const PackedSequence packed = Pack(sequence);
  const std::string places = Add("Range", {Int(0), Length(packed), Int(1)});
  const std::string cut =
      Flat(Add("Gather", {places, position.empty() ? Int(-1) : Index(position)}));
  const std::string before = Add("Slice", {packed.table, Ints({0}), cut});
  const std::string after =
      Add("Slice", {packed.table, Add("Add", {cut, Int(1)}), Ints({INT64_MAX})});
  return PackedSequence{packed.data, Add(ConcatAlong(0), {before, after})};
}

std::string SequenceWriter::Join(const Sequence& sequence, int64_t axis, bool new_axis) {
  const auto part = [&](SequenceWriter& writer, const std::string& tensor) {
    return new_axis ? writer.Add("Unsqueeze", {tensor, writer.Ints({axis})}) : tensor;
  };
  const auto* listed = std::get_if<ListedSequence>(&sequence);
  if (listed != nullptr && !listed->items.empty()) {
    Values parts;
    for (const std::string& item : listed->items) parts.push_back(part(*this, item));
    return Add(ConcatAlong(axis), parts);
  }
  const auto* sliced = std::get_if<SlicedSequence>(&sequence);
  if (sliced != nullptr && sliced->axis == axis && sliced->squeezed == new_axis)
    return sliced->tensor;
  const auto append = [&](SequenceWriter& body, const std::string& trip, const Values& joined) {
    const std::string next = body.At(sequence, body.Add("Add", {trip, body.Int(1)}));
    return Values{body.Add(ConcatAlong(axis), {joined[0], part(body, next)})};
  };
  const std::string first = part(*this, At(sequence, Int(0)));
  return Repeat(Add("Sub", {Length(sequence), Int(1)}), {first}, append)[0];
}

PackedSequence SequenceWriter::EmptyLike(const std::string& like) {
  return {Add("CastLike", {Constant(Tensor(DType::kFloat32, {0})), like}),
          Constant(Tensor(DType::kInt64, {0, kColumns}))};
}

PackedSequence SequenceWriter::Pack(const Sequence& sequence) {
  if (const auto* packed = std::get_if<PackedSequence>(&sequence)) return *packed;
  if (const auto* listed = std::get_if<ListedSequence>(&sequence)) {
    PackedSequence packed =
        EmptyLike(listed->items.empty() ? Constant(Tensor(listed->dtype, {})) : listed->items[0]);
    for (const std::string& item : listed->items) packed = InsertPacked(packed, item);
    return packed;
  }
  const auto append = [&](SequenceWriter& body, const std::string& trip, const Values& carried) {
    const PackedSequence next =
        body.InsertPacked({carried[0], carried[1]}, body.At(sequence, trip));
    return Values{next.data, next.table};
  };
  const PackedSequence empty = EmptyLike(std::get<SlicedSequence>(sequence).tensor);
  const Values packed = Repeat(Length(sequence), {empty.data, empty.table}, append);
  return {packed[0], packed[1]};
}

Values SequenceWriter::Repeat(const std::string& count, const Values& initial, const Step& step) {
  NamePool& names = builder_.names();
  const auto body = std::make_shared<Graph>();
  body->name = names.Take(name_ + "/body");
  const Port trip{names.Take(name_ + "/trip"), DType::kInt64, Shape()};
  const Port condition{names.Take(name_ + "/condition"), DType::kBool, Shape()};
  body->inputs = {trip, condition};
  body->outputs = {condition};
  Values inputs = {count, Constant(MakeScalar(true))};
  Values carried;
  Values results;
  for (const std::string& value : initial) {
    inputs.push_back(value);
    body->inputs.push_back({carried.emplace_back(names.Take(name_ + "/carried"))});
    results.push_back(names.Take(name_ + "/result"));
  }
  SequenceWriter writer(*body, names, name_);
  for (const std::string& value : step(writer, trip.name, carried))
    body->outputs.push_back({value});
  for (Node& node : body->nodes) CopyCapturedConstants(*body, node, names);
  builder_.AddWriting({"Loop", {{"body", Subgraph(body)}}}, inputs, results);
  return results;
}

}  // namespace octet::internal
