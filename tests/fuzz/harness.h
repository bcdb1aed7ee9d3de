// What the fuzz targets share. Any error is a right answer; a crash or a sanitizer's report is not.
#ifndef OCTET_TESTS_FUZZ_HARNESS_H_
#define OCTET_TESTS_FUZZ_HARNESS_H_

#include <string>
#include <string_view>

namespace octet::internal {

// Each target defines this.
void Fuzz(std::string_view bytes);

// Writes the bytes to a file of this process's own, for readers that take a path.
std::string AsFile(std::string_view bytes);

}  // namespace octet::internal

#endif  // OCTET_TESTS_FUZZ_HARNESS_H_
