#include "cli/sources/record_process.hpp"

#include <re2/re2.h>

#include <set>

#include "analyzers/text.hpp"
#include "cli/machine/host.hpp"
#include "cli/sources/gpu_code.hpp"
#include "cli/sources/identity.hpp"
#include "cli/sources/user_code.hpp"
#include "cli/sources/versions.hpp"

namespace cudiag {
namespace {

std::string take(std::map<std::string, std::string>& variables, const char* name) {
    const auto entry = variables.extract(name);
    return entry.empty() ? "" : entry.mapped();
}

void read_variables(const RecordView& view, Process& process) {
    for (const std::string& variable : split(view.text(view.header().variables), '\0')) {
        if (const std::size_t sign = variable.find('='); sign != std::string::npos)
            process.variables[variable.substr(0, sign)] = variable.substr(sign + 1);
    }
    const std::string user = take(process.variables, "USER"), login = take(process.variables, "LOGNAME");
    process.identity = identity_from(user.empty() ? login : user, take(process.variables, "HOME"));
}

void read_versions(const RecordView& view, const RecordSites& sites, Process& process) {
    for (const std::string& library : process.cuda_libraries) {
        const std::string& version = process.library_versions[library] = library_version(library);
        if (file_name(library).starts_with("libcuda.so") && contains(version, ".")) process.driver_release = version;
    }
    if (process.driver_release.empty() && process.host == host_name()) {  // a container may mount it as libcuda.so.1
        static const std::string module_version = read_host().module_version;
        process.driver_release = module_version;
    }
    for (const std::string& binary : sites.binaries()) {
        if (is_gpu_framework(binary)) process.packages.merge(package_versions(binary));
    }
    std::set<record::Ref> stacks;
    for (const record::Failure& failure : view.failures()) stacks.insert(failure.site.python);
    for (const record::Ref stack : stacks) {
        for (const Frame& frame : sites.python_stack(stack)) process.packages.merge(package_versions(frame.file));
    }
    if (!process.pytorch_version.empty()) process.packages.erase("torch");
}

}  // namespace

Process read_process(const RecordView& view, const RecordSites& sites) {
    const record::Header& header = view.header();
    Process process{.pid = header.pid,
                    .host = view.text(header.host),
                    .executable = view.text(header.executable),
                    .python_version = view.text(header.python_version),
                    .started_ms = header.started_ms,
                    .mode = header.mode,
                    .deadline_ms = header.deadline_ms,
                    .scan_mib = header.scan_mib,
                    .layer_ahead = view.text(header.layer_ahead),
                    .layer_beneath = view.text(header.layer_beneath),
                    .has_unknown_python = header.has_unknown_python != 0,
                    .forked_after_init = header.forked_after_init != 0,
                    .ending = header.ending,
                    .ending_code = header.ending_code};
    if (const auto rank = parse_integer(view.text(header.rank))) process.rank = static_cast<int>(*rank);
    static const RE2 runtime(R"(libcudart[^/]*\.so\.(\d\d))");
    for (const std::string& binary : sites.binaries()) {
        int major = 0;
        if (RE2::PartialMatch(binary, runtime, &major)) process.runtime_major = std::max(process.runtime_major, major);
        if (is_nvidia_library(binary)) process.cuda_libraries.push_back(binary);
        if (process.pytorch_version.empty()) process.pytorch_version = pytorch_version_of(binary);
    }
    process.command = split(view.text(header.command), '\0');
    while (!process.command.empty() && process.command.back().empty()) process.command.pop_back();  // setproctitle pads
    read_variables(view, process);
    read_versions(view, sites, process);
    return process;
}

}  // namespace cudiag
