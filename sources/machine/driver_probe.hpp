// Starts the driver as a program would, in a child process. It makes no context, so it takes no GPU.
#pragma once

#include <array>

#include "cudiag/evidence.hpp"
#include "sources/machine/probe.hpp"

namespace cudiag {

void ask_driver(const Teller& teller);

// Fills the driver's path and version, and either the visible GPUs or the call that failed.
void read_driver_answers(const Answers& answers, Evidence& evidence);

// As nvidia-smi writes it.
std::string uuid_text(const std::array<std::uint8_t, 16>& bytes);

}  // namespace cudiag
