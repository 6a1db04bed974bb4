#include "analyzers/job/dead_rank.hpp"

#include <csignal>

#include "analyzers/common/draft.hpp"
#include "analyzers/job/ranks.hpp"
#include "names/symbols.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

constexpr std::size_t longest_summary = 300;

bool may_pass(const std::string& exception) {
    static const Pattern passing(
        R"(^[\w.]*(?:Connection|Timeout|BrokenPipe|Network|Store|Backend|HTTP)\w*(?::|$)|\[Errno (?:5|11|110|116)\])");
    return passing.is_in(exception);
}

std::string signal_name(int signal) {
    static const std::map<int, std::string> names{{SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"}, {SIGABRT, "SIGABRT"},
                                                  {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"}};
    const std::string number = "signal " + std::to_string(signal);
    return names.contains(signal) ? names.at(signal) + " (" + number + ")" : number;
}

}  // namespace

bool has_failed_by_itself(const Member& member) {
    return member.ending == record::Ending::signalled || (!member.exception.empty() && !member.succeeded());
}

Finding describe_dead_rank(const Member& member, const Finding& wait) {
    Draft draft("rank-failed", wait.confidence);
    Finding& finding = draft.finding();
    finding.facts = wait.facts;
    draft.set("who", name_of(Members{&member})).set("host", member.host);
    draft.set("wait", wait.summary);
    if (!member.exception.empty()) {
        const std::string first_line = member.exception.substr(0, member.exception.find('\n'));
        draft.fact("exception", cut_to(first_line, longest_summary)).fact("would_repeat", !may_pass(first_line));
        finding.origin = {.site = {.user = member.raised_at}, .exact = member.raised_at.has_value()};
        return draft.summary("summary_exception").evidence("waited").fix("fix_exception").finding();
    }
    const bool was_killed = member.ending_code == SIGKILL;
    draft.fact("signal", std::int64_t{member.ending_code}).set("name", signal_name(member.ending_code));
    finding.origin = {.site = {.user = member.job.last_launch}, .only_surfaced = true};
    draft.summary("summary_signal").evidence("waited");
    if (member.job.last_launch) draft.set("place", place_of(*member.job.last_launch)).evidence("last_launch");
    return draft.fix(was_killed ? "fix_killed" : "fix_crashed").finding();
}

}  // namespace cudiag
