// Reading arithmetic whatever the order and grouping that an exporter gave it.
#ifndef OCTET_GRAPH_PASSES_ARITHMETIC_H_
#define OCTET_GRAPH_PASSES_ARITHMETIC_H_

#include <optional>
#include <string>
#include <vector>

#include "graph/passes/rewriter.h"

namespace octet::internal {

using Parts = std::vector<const Node*>;

// coefficient * factors / divisors
struct Term {
  double coefficient = 1;
  std::vector<std::string> factors;
  std::vector<std::string> divisors;
  Parts parts;

  bool IsSquareOf(const std::string& value) const;
};

// A value as a product, through Mul, Div, Reciprocal and small whole powers. It does not look
// inside a factor that has other readers.
Term ReadTerm(const Rewriter& r, const std::string& value);

// slope * input + offset
struct Affine {
  std::string input;
  double slope = 1;
  double offset = 0;
  Parts parts;
};

// A value as arithmetic with scalar constants, as far back as nothing else reads it.
Affine ReadAffine(const Rewriter& r, const std::string& value);

// Whether the value is the polynomial in `x` with these coefficients, the constant one first. Adds
// the nodes that compute it to `parts`.
bool IsPolynomial(const Rewriter& r, const std::string& value, const std::string& x,
                  const std::vector<double>& coefficients, Parts& parts);

// Equal, to the precision of a constant that was stored as float16.
bool IsNear(double actual, double wanted);

// A reduction over fixed axes, with those axes kept or put back.
struct Reduction {
  std::string input;
  Shape axes;  // Rising.
  double coefficient = 1;
  Parts parts;
};

// Skips a Reshape or Unsqueeze of a value, and adds it to `parts`.
std::string SkipReshape(const Rewriter& r, const std::string& value, Parts& parts);

// A constant times a Reduce operator of that type.
std::optional<Reduction> ReadReduction(const Rewriter& r, const std::string& value,
                                       std::string_view type);

// Whether `value` has the shape of `x` with extent 1 along `axes`.
bool LinesUp(const Rewriter& r, const std::string& value, const std::string& x, const Shape& axes);

// Whether each Reshape and Unsqueeze among `parts` is sure to give that shape.
bool LinesUpAfterReshapes(const Rewriter& r, const std::string& x, const Shape& axes,
                          const Parts& parts);

void Append(Parts& parts, const Parts& more);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_ARITHMETIC_H_
