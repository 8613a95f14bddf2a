#pragma once

#include <string>

namespace promptherd {

// The system's file of trusted certificates, if the one that libcurl was built to read is not on this machine, as with
// the libcurl that an installed promptherd carries. Otherwise empty.
std::string substitute_ca_file();

}  // namespace promptherd
