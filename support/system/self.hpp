// This process, its user and its machine.
#pragma once

#include <cstdint>

#include "cudiag/evidence/process.hpp"
#include "support/system/files.hpp"

namespace cudiag {

using Variables = std::map<std::string, std::string>;

// Of the environment; empty if it is unset.
std::string variable(const char* name);
fs::path own_executable();
fs::path working_folder();  // empty if it has been removed
std::string host_name();
std::string platform_name();  // x86_64

// From a process's USER and HOME. What is empty is taken from this process's account.
Identity identity_from(std::string user, std::string home);
Identity own_identity();

std::int64_t epoch_ms();
std::int64_t monotonic_ms();  // the clock of a record's collectives

}  // namespace cudiag
