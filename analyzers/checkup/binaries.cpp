#include "analyzers/checkup/binaries.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "analyzers/architectures/build.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/driver/driver.hpp"
#include "analyzers/libraries/libraries.hpp"
#include "names/archs.hpp"
#include "names/libraries.hpp"
#include "names/versions.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Owner = GpuCode::Owner;

// libfoo_cuda.so for libfoo_cuda126.so: a package may hold one build for each CUDA, and load the one that suits.
std::string without_cuda_version(const std::string& path) {
    const std::size_t start = path.rfind("_cu");
    const std::size_t digits = path.find_first_of("0123456789", start);
    if (digits == std::string::npos || start < path.rfind('/') || digits > start + 5) return "";
    return path.substr(0, start);
}

bool is_essential_library(const std::string& path) {
    constexpr std::array stems{"libcudart",   "libcublas",   "libcublasLt", "libcufft", "libcurand",
                               "libcusolver", "libcusparse", "libnccl",     "libnvrtc", "libnvJitLink"};
    return std::ranges::find(stems, library_stem(path)) != stems.end() || library_family(path) == "cuDNN";
}

// The findings about files. Those of one package with one cause are one finding.
class BinaryCheck {
public:
    BinaryCheck(const Evidence& evidence, Report& report)
        : evidence_(evidence), checkup_(*evidence.checkup), report_(report) {}

    void run() {
        std::vector<const CudaBinary*> order;
        for (const CudaBinary& binary : checkup_.binaries) {
            if (!has_sound_variant(binary)) order.push_back(&binary);
        }
        // A framework brings NVIDIA's libraries, so its fix is theirs too. The largest file speaks for a package.
        std::ranges::stable_sort(order, {}, [](const CudaBinary* binary) {
            return std::tuple(binary->code.owner != Owner::pytorch, binary->code.owner == Owner::nvidia,
                              -static_cast<std::int64_t>(fit_of(*binary, 0, 0).total));
        });
        for (const CudaBinary* binary : order) check_runtime(*binary);
        for (const CudaBinary* binary : order) check_libraries(*binary);
        for (const Gpu& gpu : checkup_.targets) {
            for (const CudaBinary* binary : order) check_code(*binary, gpu);
        }
        for (const auto& [index, files] : more_files_) {
            Draft words("missing-arch", Confidence::possible);
            words.set("others", files.size() > 3 ? counted(std::ssize(files), "more file") : join(files));
            report_.findings[index].evidence.push_back(words.sentence("more_files"));
        }
    }

private:
    int driver() const { return evidence_.machine.driver_version; }

    bool needs_newer_driver(const CudaBinary& binary) const { return is_too_old_for(driver(), runtime_of(binary)); }

    bool is_sound(const CudaBinary& binary) const {
        const auto fits = [&](const Gpu& gpu) { return fit_of(binary, gpu.arch, driver()).is_good(); };
        return binary.load_failures.empty() && !needs_newer_driver(binary) &&
               std::ranges::all_of(checkup_.targets, fits);
    }

    bool has_sound_variant(const CudaBinary& binary) const {
        const std::string family = binary.was_named ? "" : without_cuda_version(binary.code.binary);
        return !family.empty() && std::ranges::any_of(checkup_.binaries, [&](const CudaBinary& other) {
            return without_cuda_version(other.code.binary) == family && is_sound(other);
        });
    }

    // The package has other files that work, so it may well load this one only where it can.
    bool is_one_of_several(const CudaBinary& binary) const {
        return binary.code.owner == Owner::package && !binary.was_named &&
               std::ranges::any_of(checkup_.binaries, [&](const CudaBinary& other) {
                   return other.code.package == binary.code.package && is_sound(other);
               });
    }

    // False if a finding with this key exists, which then names the file too.
    bool is_first(const std::string& key, const CudaBinary& binary) {
        const auto [known, is_new] = first_.try_emplace(key, report_.findings.size());
        if (!is_new) more_files_[known->second].emplace_back(file_name(binary.code.binary));
        return is_new;
    }

    void add(Finding finding, bool is_minor) {
        if (is_minor) {
            report_.notes.push_back(finding.summary + Draft("missing-arch", finding.confidence).sentence("if_used"));
        } else {
            report_.findings.push_back(std::move(finding));
        }
    }

    void check_runtime(const CudaBinary& binary) {
        if (!needs_newer_driver(binary) || !is_first("runtime", binary)) return;
        Draft draft("driver-too-old", is_one_of_several(binary) ? Confidence::likely : Confidence::certain);
        draft.fact("binary", binary.code.binary).set("runtime", binary.runtime).set("major", runtime_of(binary));
        draft.evidence(binary.runtime.empty() ? "linked_in" : "needed_by");
        Evidence own{.process = evidence_.process, .machine = evidence_.machine};
        if (binary.code.owner != Owner::pytorch) own.process.pytorch_version.clear();
        add(describe_old_driver(draft, own, runtime_of(binary)), false);
    }

    bool is_minor_failure(const CudaBinary& binary, const LoadFailure& failure) const {
        if (!failure.symbol.empty()) return false;
        // A job's script sets its own search path, so here it is enough that the library is installed.
        if (checkup_.is_for_another_machine && !failure.suitable.empty()) return true;
        const bool is_binding = binary.groups.empty() && library_stem(failure.library) != "libcudart";
        return (is_binding || !is_essential_library(failure.library)) && is_one_of_several(binary);
    }

    void check_libraries(const CudaBinary& binary) {
        // A package may load its libraries by means of its own, before it loads this file.
        const bool is_sure = binary.was_named && binary.code.package.empty() && !checkup_.is_for_another_machine;
        for (const LoadFailure& failure : binary.load_failures) {
            const bool is_minor = is_minor_failure(binary, failure);
            if (!is_minor && !is_first(failure.library, binary)) continue;
            Draft draft(cause_of(failure), is_sure ? Confidence::certain : Confidence::likely);
            describe_load_failure(draft, evidence_, failure);
            if (is_minor && !failure.suitable.empty()) {
                report_.notes.push_back(draft.sentence("note_elsewhere"));
            } else {
                add(draft.finding(), is_minor);
            }
        }
    }

    bool is_minor_code(const CudaBinary& binary, const Gpu& gpu) const {
        if (binary.was_named) return false;
        if (binary.code.owner == Owner::pytorch) {
            return std::ranges::any_of(checkup_.binaries, [&](const CudaBinary& other) {
                return file_name(other.code.binary) == "libtorch_cuda.so" &&
                       fit_of(other, gpu.arch, driver()).is_good();
            });
        }
        if (binary.code.owner == Owner::nvidia) return !is_essential_library(binary.code.binary);
        return is_one_of_several(binary) && (binary.loose_files != 0 || are_special(binary.code.archs));
    }

    Finding describe_unfit(const CudaBinary& binary, const Gpu& gpu, const Fit& fit, bool speaks_for_pytorch) const {
        const bool is_ptx = fit.verdict == Fit::Verdict::ptx_too_new;
        const bool has_none = fit.lacking == fit.total;
        GpuCode code = binary.code;
        if (!has_none && fit.example != nullptr) {
            code.archs = fit.example->archs;
            code.ptx_version = fit.example->ptx_version;
        }
        Draft draft(is_ptx ? "ptx-too-new" : "missing-arch",
                    is_ptx || has_none ? Confidence::certain : Confidence::likely);
        if (is_ptx) return describe_new_ptx(draft, code, gpu, driver());
        name_code_and_gpu(draft, code, gpu);
        const char* summary = fit.verdict == Fit::Verdict::partly ? "summary_part" : "summary_file";
        draft.summary(speaks_for_pytorch ? "summary_pytorch" : summary);
        draft.set("lacking", fit.lacking).set("total", fit.total);
        if (!has_none) draft.evidence("holds_in_part");
        describe_code(draft, code, gpu.arch, has_none ? "holds" : "for_those");
        suggest_build(draft, evidence_, code, gpu.arch);
        return draft.finding();
    }

    void check_code(const CudaBinary& binary, const Gpu& gpu) {
        const Fit fit = fit_of(binary, gpu.arch, driver());
        if (fit.is_good()) return;
        const GpuCode& code = binary.code;
        const bool is_minor = is_minor_code(binary, gpu);
        const std::string problem =
            (fit.verdict == Fit::Verdict::ptx_too_new ? "ptx " : "code ") + arch_name(gpu.arch) + " ";
        if (code.owner == Owner::nvidia && !binary.was_named && first_.contains(problem + "pytorch")) return;
        const bool speaks_for_pytorch = code.owner == Owner::pytorch && !is_minor;
        const std::string& group = code.package.empty() || binary.was_named ? code.binary : code.package;
        if (is_minor || is_first(problem + (speaks_for_pytorch ? "pytorch" : group), binary))
            add(describe_unfit(binary, gpu, fit, speaks_for_pytorch), is_minor);
    }

    const Evidence& evidence_;
    const Checkup& checkup_;
    Report& report_;
    std::map<std::string, std::size_t> first_;
    std::map<std::size_t, std::vector<std::string>> more_files_;
};

}  // namespace

int runtime_of(const CudaBinary& binary) {
    return binary.runtime.empty() ? binary.static_runtime : library_major(binary.runtime);
}

void check_binaries(const Evidence& evidence, Report& report) { BinaryCheck(evidence, report).run(); }

}  // namespace cudiag
