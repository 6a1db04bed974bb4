// What is kept of each report while a job's are read one by one, so that memory hardly grows with their size.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "cudiag/report.hpp"

namespace cudiag {

class Tally {
public:
    struct Source {
        Member member;
        std::size_t report, process;  // where to find it again
        std::size_t run;
    };

    // One finding, with all who have it.
    struct Problem {
        Finding finding;                     // that of the process which failed first, on the host where most runs did
        std::vector<const Source*> sources;  // that process first
        std::int64_t count = 0;
        std::size_t order = 0;  // among the findings of its own process
        std::map<std::string, std::set<std::size_t>> runs_by_host;
    };

    void add(const Report& report, std::size_t number, std::size_t run = 0);
    void add_note(const std::string& note);

    const std::deque<Source>& sources() const { return sources_; }
    const std::vector<Problem>& problems() const { return problems_; }
    std::vector<std::string> notes() const;

private:
    void add_finding(const Finding& finding, Source* source, std::size_t order);

    std::deque<Source> sources_;
    std::vector<Problem> problems_;
    std::map<std::string, std::size_t> positions_;
    std::map<bool, std::size_t> kinds_;  // by is_consequence()
    std::vector<std::string> notes_;
    std::size_t notes_left_out_ = 0, findings_left_out_ = 0;
};

// Those that it used; all that it saw, if it failed before it chose one.
std::vector<UsedGpu> gpus_of(const ListedProcess& process);

// Equal for findings that are the same problem.
std::string identity_of(const Finding& finding);

// Whether another rank's failure can be all there is to it.
bool is_consequence(const Finding& finding);

}  // namespace cudiag
