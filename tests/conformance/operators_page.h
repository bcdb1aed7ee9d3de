// The generated part of docs/operators.md.
#ifndef OCTET_TESTS_CONFORMANCE_OPERATORS_PAGE_H_
#define OCTET_TESTS_CONFORMANCE_OPERATORS_PAGE_H_

#include <string>
#include <string_view>
#include <vector>

#include "tests/conformance/cases.h"

namespace octet::internal {

inline constexpr char kOperatorsPage[] = "docs/operators.md";

// `page` with all after its marker line written afresh: the results of `cases`, and the operators.
std::string UpdateOperatorsPage(std::string_view page, const std::vector<ConformanceCase>& cases);

}  // namespace octet::internal

#endif  // OCTET_TESTS_CONFORMANCE_OPERATORS_PAGE_H_
