// The tensors of a model that training changes.
#ifndef OCTET_TOOLKIT_TRAIN_VARIABLES_H_
#define OCTET_TOOLKIT_TRAIN_VARIABLES_H_

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/builder.h"

namespace octet::internal {

struct Variable {
  enum Role {
    kWeight,     // Of a convolution or linear layer.
    kOther,      // A bias, a table, or the scale or shift of a normalization.
    kStatistic,  // A running mean or variance.
    kScale,      // This and the next belong to a fake quantizer.
    kZeroPoint,
    kDerived,  // Computed from others before each step.
  };

  std::string name;
  Role role = kOther;
  Tensor value;          // Float32, and changed in place.
  bool learned = false;  // Whether the optimizer moves it.

  std::vector<std::string> nodes;  // Those that read it, with the nodes merged into them.
  std::string operation;           // Of the last of them.
  int readers = 0;
  int output_axis = 0;  // Of a kWeight; the other of the first two axes is its input's.

  bool counts_samples = false;  // LSQ divides its gradient by the root of their number.

  // Each is undefined until it is needed.
  Tensor gradient;
  Tensor first_moment;
  Tensor second_moment;
  Tensor average;
  Tensor mask;  // Bool: the elements that may be other than zero.

  // Zeroes the masked elements of the value and of its average.
  void ApplyMask();
};

// References to a variable stay valid as others are added.
class Variables {
 public:
  Variable& Add(Variable variable);
  Variable* Find(const std::string& name);  // Null if there is none.
  const Variable* Find(const std::string& name) const;

  // Each pattern is as for MatchNodes, and may also name the variable itself.
  absl::StatusOr<std::vector<Variable*>> Match(std::span<const std::string> patterns);
  // Those are not learned.
  absl::Status Freeze(std::span<const std::string> patterns);

  auto begin() { return all_.begin(); }
  auto end() { return all_.end(); }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }

 private:
  std::deque<Variable> all_;
  std::map<std::string, size_t> positions_;
};

// Whether it is a convolution or a product of matrices.
bool IsLayer(const Node& node);
// With the names that the graph and the variables have taken.
NamePool NamesOf(Graph graph, const Variables& variables);

// The axis of the weight of a convolution or linear layer that counts its output channels.
int OutputAxisOf(const Node& layer);

// Moves the weights, biases, tables and normalization parameters out of the graph's constants.
// Other constants, such as a detector's grid, stay.
Variables TakeVariables(Graph& graph);

// Which values of the variables to use.
enum class Snapshot { kLatest, kAverage };

const Tensor& ValueOf(const Variable& variable, Snapshot snapshot);

// The graph that TakeVariables left, with copies of its variables as constants again.
Graph WithVariables(Graph graph, const Variables& variables, Snapshot snapshot);

// average = decay average + (1 - decay) value, for each variable that has an average.
void UpdateAverages(Variables& variables, double decay);

bool IsFinite(const Tensor& floats);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_VARIABLES_H_
