// Measures of this machine, taken only after a failure that they can explain. For a message of the dynamic loader,
// they tell where it looked, and which copies exist.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/machine/library_search.hpp"

namespace cudiag {

// Fills `host`, `driver` and `other_drivers`.
void measure_driver(Machine& machine, const Surroundings& surroundings);

// Fills whatever bears on the evidence's fault and failures.
void measure_machine(Evidence& evidence, const Surroundings& surroundings);

// Gives `library`, `needed_by`, `symbol` and `message`, for the last such message about a CUDA library in the text.
// For a symbol with no version, `library` is only a stem, such as libnccl.
std::optional<LoadFailure> parse_loader_message(std::string_view text);

// The stem of the library that a symbol's name points to; empty if it is not one of CUDA's.
std::string stem_of_symbol(std::string_view symbol);

// Adds the rest. False if the files do not bear the message out.
bool investigate(LoadFailure& failure, const Surroundings& surroundings);

FailedCall call_of_loader(const std::string& message);

// For a program that has just run here and left no record, if its last words are of a library or a driver that it
// could not load.
void add_loader_failure(Evidence& evidence);

}  // namespace cudiag
