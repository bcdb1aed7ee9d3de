// The files that make_fixtures.py wrote.
#ifndef OCTET_TESTS_TOOLKIT_DATA_FILES_FIXTURES_H_
#define OCTET_TESTS_TOOLKIT_DATA_FILES_FIXTURES_H_

#include <string>

#include "graph/base/files.h"
#include "tests/support/status.h"

namespace octet::internal {

inline std::string Fixture(const std::string& name) {
  return "tests/toolkit/data/files/fixtures/" + name;
}
inline std::string FixtureBytes(const std::string& name) { return Must(ReadFile(Fixture(name))); }

}  // namespace octet::internal

#endif  // OCTET_TESTS_TOOLKIT_DATA_FILES_FIXTURES_H_
