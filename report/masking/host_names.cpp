#include "report/masking/host_names.hpp"

#include <array>

#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

using Found = std::vector<std::string_view>;

// Documentation and downloads, which say nothing of the user.
bool is_public(std::string_view host) {
    static const Pattern site(
        R"((?i)(?:^|\.)(?:(?:pytorch|python|pypi|pythonhosted|tensorflow|anaconda|gnu|arxiv|open-mpi|apache)\.org)"
        R"(|(?:github|githubusercontent|stackoverflow)\.com|(?:huggingface|hf)\.co|(?:vllm|lightning|deepspeed)\.ai)"
        R"(|(?:jax|cupy)\.dev|readthedocs\.io|(?:docs|developer|download|www|pypi)\.nvidia\.com)$|^(?:nvcr|docker)\.io$)");
    return site.is_in(host);
}

bool is_file_name(std::string_view name) {
    static const Pattern ending(
        R"(\.(?:py|sh|so|cu|cuh|cc|cpp|c|h|hpp|pt|pth|md|gz|xz|h5|db|in|bin|txt|log|jsonl?|ya?ml|toml|cfg|conf|csv|ckpt)$)");
    return ending.is_in(name);
}

bool starts_ipv6(std::string_view text, std::string_view name) {
    static const Pattern group("[0-9A-Fa-f]{1,4}"), more(R"(^(?::[0-9A-Fa-f]{1,4})*::|^(?::[0-9A-Fa-f]{1,4}){7})");
    return group.is_all_of(name) && more.is_in(after(text, name).substr(0, 40));
}

void find_in_urls(std::string_view text, Found& found) {
    static const Pattern url(R"(\b(\w+)://(?:[^\s/]*@)?([A-Za-z0-9][\w-]*(?:\.[\w-]+)*))");
    static const Pattern has_no_host("file|hf|docker|unix|ipc|env|sqlite"), number(R"([\d.]+)");
    url.for_each(text, [&](const Pattern::Groups& match) {
        if (!has_no_host.is_all_of(match[1]) && !number.is_all_of(match[2])) found.push_back(match[2]);
    });
}

// --db-host a, --nodes=a,b, -H a:4,b:4, redis.server=a and host="a".
void find_after_options(std::string_view text, bool is_command, Found& found) {
    const std::string word =
        "(?i:host|hostname|server|node|nodelist|addr|address|endpoint|master|head|peer|proxy|broker|coordinator|remote"
        "|gateway|ip|url|uri)s?";
    const std::string list = R"(([\w.:,@-]+)([/(\[]?))";
    static const Pattern option(R"((?:^|[\s'"])(?:--(?:[\w.-]*[_.-])?)" + word + R"(|--[\w-]*hosts?)(?:=| +)['"]?)" +
                                list);
    static const Pattern quoted(R"((?:\b|_)(?i:host|hostname|server|addr|endpoint)['"]?\]? *[=:] *['"])" + list);
    static const Pattern setting(R"((?:[\s'._+])" + word + R"(=| (?:-H|-host|ssh) )['"]?)" + list);
    static const Pattern entry(R"((?:^|,)(?:[^,@]*@)?([A-Za-z][\w-]*(?:\.[\w-]+)*))");
    static const Pattern no_host("(?i)true|false|none|null|auto|all|any|local|yes|no|cpu|cuda|linear|mlp");
    const auto add_list = [&](const Pattern::Groups& match) {
        const bool is_path_or_scheme =
            !match[2].empty() && (match[1].ends_with(':') || !contains_any(match[1], {":", "."}));
        if (is_path_or_scheme) return;
        entry.for_each(match[1], [&](const Pattern::Groups& one) {
            if (!no_host.is_all_of(one[1]) && !is_file_name(one[1])) found.push_back(one[1]);
        });
    };
    option.for_each(text, add_list);
    quoted.for_each(text, add_list);
    if (is_command) setting.for_each(text, add_list);
}

// Python's dotted names have the same shape, and end in `io`, `net` or `local` often enough.
void find_by_domain(std::string_view text, bool is_command, Found& found) {
    static const Pattern dotted(R"([A-Za-z0-9][\w-]*(?:\.[\w-]+)+)");
    static const Pattern sure(
        R"((?i)\.(?:com|org|edu|gov|mil|lan|corp|intranet|localdomain|svc|cluster\.local|(?:ac|co|com|edu|gov|org)\.[a-z]{2})$)");
    static const Pattern usual(R"(\.(?:net|internal|local|cloud|cluster|dev|home|[a-z]{2})$)");
    static const Pattern in_commands(R"(\.(?:net|internal|local|cloud|io|ai)$)");
    static const Pattern unlike_code(R"([a-z][a-z0-9-]*(?:-[a-z0-9]+|\d\d)(?:\.[a-z][a-z0-9-]*){2,})"
                                     R"(|[a-z]+\d*(?:\.[a-z][a-z0-9]*)*\.[a-z]+-[a-z0-9-]+(?:\.[a-z]+)+)");
    static const Pattern module(R"((?: -m |_target_=|/)$)");
    dotted.for_each(text, [&](const Pattern::Groups& match) {
        const std::string_view name = match[0], next = after(text, name).substr(0, 1);
        if (contains(name, "_") || next == "(" || next == "=" || name.starts_with("self.") || is_file_name(name))
            return;
        const bool is_argument = is_command && !module.is_in(tail(before(text, name), 16));
        const bool has_three_parts = name.find('.') != name.rfind('.');
        if ((sure.is_in(name) && (has_three_parts || is_argument)) ||
            (usual.is_in(name) && unlike_code.is_all_of(name)) ||
            (is_argument && in_commands.is_in(name) && (has_three_parts || name.ends_with("al"))))
            found.push_back(name);
    });
}

// host:29500, host:/data and user@host.
void find_by_place(std::string_view command, Found& found) {
    static const Pattern with_port(R"([\s'=,@]([A-Za-z][\w.-]+):(?:\d{4,5}\b|(?:22|80|443)\b|~|/[^/]))");
    static const Pattern with_user(R"(\s'?[A-Za-z][\w.-]*@([A-Za-z][\w-]*)(?:[\s']|$))");
    static const Pattern slice_or_revision(R"(train|test|validation|cuda|main|master|latest|best|v\d+)");
    for (const Pattern* pattern : {&with_port, &with_user}) {
        pattern->for_each(command, [&](const Pattern::Groups& match) {
            if (!is_file_name(match[1]) && !slice_or_revision.is_all_of(match[1])) found.push_back(match[1]);
        });
    }
}

}  // namespace

Found nodes_in(std::string_view text) {
    const std::string host = R"(([A-Za-z0-9][\w-]*(?:\.[\w-]+)*))";
    static const std::array patterns{
        Pattern(host + R"(:\d+:\d+ \[\d+\] )"),             // NCCL
        Pattern(R"(\[)" + host + R"(:\d{3,}(?::\d+)*\])"),  // Open MPI and UCX
        Pattern(R"((?:srun: error: |slurmstepd-|\*\*\* (?:JOB|STEP) [\d.]+ ON ))" + host + R"((?:: task|: | CANC))"),
        Pattern(
            R"((?:(?:^|\n|: ) *host +: |\bhost(?:name)?=|tcp://|NCCL_COMM_ID=|(?i:master[_-]addr(?:ess)?|rdzv[_-]endpoint)[ =]))" +
            host),
        Pattern(R"(\b(ip(?:-\d{1,3}){4}(?:\.[\w-]+)*))"),  // on AWS
    };
    Found found;
    for (const Pattern& pattern : patterns) {
        pattern.for_each(text, [&](const Pattern::Groups& match) {
            if (!starts_ipv6(text, match[1]) && !is_file_name(match[1])) found.push_back(match[1]);
        });
    }
    return found;
}

Found servers_in(std::string_view text, bool is_command) {
    Found found;
    find_in_urls(text, found);
    find_after_options(text, is_command, found);
    find_by_domain(text, is_command, found);
    if (is_command) find_by_place(text, found);
    std::erase_if(found, [&](std::string_view name) { return is_public(name) || starts_ipv6(text, name); });
    return found;
}

}  // namespace cudiag
