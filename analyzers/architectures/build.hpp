// Code that a GPU or its driver cannot run, and how to get code that it can.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"

namespace cudiag {

std::optional<Finding> analyze_build(const Evidence& evidence, const FailedCall& call);

// Sets the facts about the GPU and the file, and the values that the summaries of both causes need.
void name_code_and_gpu(Draft& draft, const GpuCode& code, const Gpu& gpu);

// For a missing-arch draft. `sentence` says what holds the code.
void describe_code(Draft& draft, const GpuCode& code, int arch, const std::string& sentence);
void suggest_build(Draft& draft, const Evidence& evidence, const GpuCode& code, int arch);

// Completes a ptx-too-new draft, for code that runs only as PTX of a version that the driver does not read.
Finding describe_new_ptx(Draft draft, const GpuCode& code, const Gpu& gpu, int driver_version);

// The best wheel that this machine's driver and GPUs can run, of the process's own release if there is one; else null.
const PytorchBuild* pytorch_for_driver(const Evidence& evidence);

// Sets the values of the command that installs it in place of `version`.
void name_pytorch(Draft& draft, const PytorchBuild& build, const std::string& version, const Process& process);

// A line of evidence if this version of CUDA, such as 13050, lies past the end of the catalogue's tables.
std::optional<std::string> if_newer_than_known(int cuda);

// How much of a whole binary a GPU can run.
struct Fit {
    enum class Verdict : std::uint8_t { yes, ptx, partly, no, ptx_too_new };

    Verdict verdict = Verdict::yes;
    std::size_t lacking = 0, total = 0;  // fat binaries
    const CodeGroup* example = nullptr;  // of those that cannot run

    bool is_good() const { return verdict == Verdict::yes || verdict == Verdict::ptx; }
};

// `driver_version` is 0 if it is not known.
Fit fit_of(const CudaBinary& binary, int arch, int driver_version);

}  // namespace cudiag
