#include "analyzers/history/stays.hpp"

#include <algorithm>

#include "analyzers/job/outcomes.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::string gpu_of(const ListedProcess& process, int device) {
    const std::vector<UsedGpu>& gpus = process.job.gpus;
    const auto used = gpus.size() == 1 ? gpus.begin() : std::ranges::find(gpus, device, &UsedGpu::device);
    return used != gpus.end() ? used->uuid : "";
}

bool arose_in(const Finding& finding, const ListedProcess& process) {
    if (const auto hosts = finding.fact<std::vector<std::string>>("hosts");
        hosts && finding.origin.host != process.host)
        return std::ranges::count(*hosts, process.host) != 0 && process.exit_status != 0;
    return finding.origin.host == process.host && finding.origin.pid == process.pid;
}

}  // namespace

std::string name_of_job(const std::string& scheduler, const std::string& id, const std::string& run) {
    return scheduler.empty() ? run : id;
}

void Stays::add(const Report& report, const std::string& run) {
    const bool is_merged = report.processes.size() > 1;
    for (const ListedProcess& process : report.processes) {
        Stay& stay = stays_.emplace_back(Stay{process.job.started_ms, process.host,
                                              name_of_job(process.job.scheduler, process.job.id, run),
                                              process.identity.user, short_hash(process.command)});
        for (const std::vector<Finding>* findings : {&report.findings, &report.recovered_from}) {
            for (const Finding& finding : *findings) {
                if (is_merged ? arose_in(finding, process) : !is_consequence(finding))
                    stay.failures.push_back({finding.cause, gpu_of(process, finding.origin.device)});
            }
        }
    }
    if (is_merged || report.processes.empty() || report.processes[0].job.communicators.empty()) return;
    tally_.add(report, stays_.size() - 1);
}

std::vector<Stay> Stays::take() {
    if (tally_.sources().size() < 2) return std::move(stays_);
    std::map<const Member*, std::size_t> stay_of;
    for (const Tally::Source& source : tally_.sources()) stay_of[&source.member] = source.report;
    for (const auto& [key, job] : jobs_in(tally_)) {
        if (!job.joint) continue;
        for (const Member* culprit : job.joint->culprits)
            stays_[stay_of.at(culprit)].failures.push_back({job.joint->finding.cause, ""});
    }
    return std::move(stays_);
}

}  // namespace cudiag
