// Table tests of Simplify: text in, operator types out, and the same numbers.
#ifndef OCTET_TESTS_GRAPH_PASSES_FORMS_H_
#define OCTET_TESTS_GRAPH_PASSES_FORMS_H_

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/graphs.h"
#include "tests/support/simplified.h"

namespace octet::internal {

struct Form {
  std::string simplified;  // The operator types that are left.
  std::string inputs;      // As ParseWithWeights takes them.
  std::string nodes;       // They write the float32 output y, and may read the scalars below.
  int opset = 21;
};

inline Graph ParseForm(const Form& form) {
  return ParseWithWeights("g (" + form.inputs + R"() => (float[] y)
      <float zero = {0}, float half = {0.5}, float one = {1}, float two = {2}, float three = {3},
       float six = {6}, float eps = {1e-5}, int64[1] first = {1}, int64[1] last = {-1}> {)" +
                              form.nodes + "}",
                          form.opset);
}

inline void ExpectForms(const std::vector<Form>& forms) {
  for (const Form& form : forms) {
    SCOPED_TRACE(form.nodes);
    const Graph graph = SimplifyAndCompare(ParseForm(form));
    EXPECT_EQ(OperatorTypes(graph), form.simplified);
  }
}

}  // namespace octet::internal

#endif  // OCTET_TESTS_GRAPH_PASSES_FORMS_H_
