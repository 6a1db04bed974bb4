#include "analyzers/job/tally.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analyzers/collectives/collectives.hpp"
#include "analyzers/job/ranks.hpp"
#include "analyzers/kernel/hang.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_problems = 100;  // of each kind
constexpr std::size_t most_notes = 20;

Member member_from(const ListedProcess& process) {
    Member member{.host = process.host,
                  .pid = process.pid,
                  .rank = process.rank,
                  .ending_code = process.signal.value_or(process.exit_status.value_or(0)),
                  .driver = process.driver.empty() ? process.driver_cuda : process.driver,
                  .job = process.job,
                  .exception = process.exceptions.empty() ? "" : process.exceptions.front(),
                  .raised_at = process.raised_at};
    if (process.exit_status) member.ending = record::Ending::exited;
    if (process.signal) member.ending = record::Ending::signalled;
    // A large job has many, so what only an unfinished creation needs is not kept for the others.
    for (Communicator& one : member.job.communicators) {
        if (one.state != record::Membership::joining && one.state != record::Membership::failed)
            one.creation.place.reset();
    }
    member.job.gpus = gpus_of(process);
    member.forget_damaged_numbers();
    return member;
}

// A program may go on after a launch that was refused, and a kernel may be waiting for another rank.
bool is_fatal(const Finding& finding, const Member& process) {
    if (finding.cause == hang_cause) return false;
    return finding.fact<bool>("never_ran") != true || (process.job.moment == Moment::ended && !process.succeeded());
}

// Of the call where it surfaced.
std::string status_of(const Finding& finding) {
    return finding.consequences.empty() ? "" : finding.consequences.front().status.name;
}

}  // namespace

std::vector<UsedGpu> gpus_of(const ListedProcess& process) {
    std::vector<UsedGpu> gpus = process.job.gpus;
    if (!gpus.empty()) return gpus;
    for (const ListedGpu& gpu : process.gpus) gpus.push_back({.name = gpu.name, .arch = gpu.arch});
    return gpus;
}

bool is_consequence(const Finding& finding) {
    return finding.cause == "collective-timeout" ||
           (finding.cause == "unknown" && may_be_caused_by_peer(status_of(finding)));
}

std::string identity_of(const Finding& finding) {
    const Frame place = finding.origin.site.user.value_or(Frame{});
    return fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}", finding.cause, place.file, place.file.empty() ? 0 : place.line,
                       finding.origin.kernel, finding.fact<std::string>("binary").value_or(""),
                       finding.fact<std::string>("device_arch").value_or(""),
                       finding.fact<std::int64_t>("attempt").value_or(0),
                       finding.fact<bool>("needs_reset") != false && finding.fact<bool>("node_at_fault") != true);
}

void Tally::add(const Report& report, std::size_t number, std::size_t run) {
    const std::size_t first = sources_.size();
    for (const ListedProcess& process : report.processes)
        sources_.push_back({member_from(process), number, sources_.size() - first, run});
    std::size_t order = 0;
    for (const Finding& finding : report.findings) {
        Source* owner = sources_.size() > first ? &sources_[first] : nullptr;
        for (std::size_t at = first + 1; at < sources_.size(); ++at) {
            const Member& one = sources_[at].member;
            if (one.pid == finding.origin.pid && one.host == finding.origin.host) owner = &sources_[at];
        }
        add_finding(finding, owner, order++);
    }
    for (const std::string& note : report.notes) add_note(note);
}

void Tally::add_finding(const Finding& finding, Source* source, std::size_t order) {
    const bool follows = is_consequence(finding);
    if (source != nullptr) {
        Member& process = source->member;
        if (const std::string status = status_of(finding); status.starts_with("nccl")) process.nccl_status = status;
        if (follows && process.nccl_status.empty()) process.nccl_status = "a timeout";
        if (!follows && process.cause.empty()) process.cause = finding.cause;
        if (!follows && is_fatal(finding, process)) process.is_fatal = true;
    }
    const std::string identity = identity_of(finding);
    if (!positions_.contains(identity)) {
        if (kinds_[follows]++ >= most_problems) {
            ++findings_left_out_;
            return;
        }
        positions_[identity] = problems_.size();
        problems_.push_back({.finding = finding, .order = order});
    }
    Problem& problem = problems_[positions_[identity]];
    problem.count += std::clamp<std::int64_t>(finding.process_count, 1, INT32_MAX);
    if (source == nullptr) return;
    problem.sources.push_back(source);
    const Source& first = *problem.sources.front();
    std::set<std::size_t>& runs_here = problem.runs_by_host[source->member.host];
    runs_here.insert(source->run);
    const bool stands_for_it = source->run == first.run
                                   ? failed_sooner(source->member, first.member)
                                   : runs_here.size() > problem.runs_by_host[first.member.host].size();
    if (!stands_for_it) return;
    std::swap(problem.sources.front(), problem.sources.back());
    problem.finding = finding;
}

void Tally::add_note(const std::string& note) {
    if (notes_.size() < most_notes) {
        notes_.push_back(note);
    } else {
        ++notes_left_out_;
    }
}

std::vector<std::string> Tally::notes() const {
    std::vector<std::string> all = notes_;
    if (notes_left_out_ != 0) all.push_back(fmt::format("{} more notes are left out", notes_left_out_));
    if (findings_left_out_ != 0)
        all.push_back(fmt::format("only {} different findings are shown; {} more are in the folder's processes/",
                                  most_problems, findings_left_out_));
    return all;
}

}  // namespace cudiag
