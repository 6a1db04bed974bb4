#include "report/masking/private_names.hpp"

#include "report/json/parts.hpp"
#include "support/system/self.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t longest_name = 255;

// The words of cudiag's own sentences, and those that stacks and commands are full of.
Names vocabulary(std::string_view own_prose) {
    constexpr std::string_view common =
        "abs admin api app args base batch bin box build char cluster code compute conda conv core cpu cuda cuda0 data "
        "debug default demo deploy dev devel develop dict docker env etc eval exp fit forward gpu grad guest head home "
        "host init int item jax job lab len lib list local log login loss main map mask master max mean min model "
        "models net node norm nvidia ops opt pad pip python python3 pytorch rank ray root run runner self server "
        "service shared slurm source src std step str stream student sum sys system tensor test testing tests tmp "
        "torch train trainer ubuntu user users usr var venv view void work worker workspace";
    Names words;
    for (std::string& word : split(common, ' ')) words.insert(std::move(word));
    Pattern("[a-z]{3,}").for_each(own_prose, [&](const Pattern::Groups& match) { words.emplace(match[0]); });
    return words;
}

void add_user(PrivateNames& names, std::string_view user) {
    if (!user.empty() && user.size() <= longest_name && user != "USER") names.users.emplace(user);
}

void add_host(PrivateNames& names, std::string_view host) {
    if (host.empty() || host.size() > longest_name || host == "localhost" || host == "127.0.0.1") return;
    if (names.hosts.contains(host)) return;
    static const Pattern address(R"([\d.]+)");
    const std::size_t dot = address.is_all_of(host) ? std::string_view::npos : host.find('.');
    const auto [entry, is_new] = names.hosts.try_emplace(std::string(host.substr(0, dot)), names.host_count + 1);
    if (is_new) ++names.host_count;
    names.hosts.emplace(host, entry->second);
    if (dot != std::string_view::npos && contains(host.substr(dot + 1), "."))
        names.domains.emplace(host.substr(dot + 1));
}

void add_home(PrivateNames& names, std::string_view home) {
    if (!home.starts_with('/') || home == "/" || home == "/tmp" || home == "/usr" || home == "/home") return;
    names.homes.emplace(home);
    if (!names.is_ordinary_word(file_name(home))) add_user(names, file_name(home));
}

// A log comes from a machine that cudiag never saw.
void add_from_text(PrivateNames& names, std::string_view text) {
    static const Pattern user(
        R"((?:/(?:home\w{0,2}|[Uu]sers|u)/(?:(?:\w|users?|\d{5})/)?|[A-Za-z]:\\+Users\\+|/torchinductor_|/pytest-of-|/(?:user|users)/)([\w\x80-\xff][\w.@\x80-\xff-]*))");
    user.for_each(text, [&](const Pattern::Groups& match) {
        add_user(names, match[1].substr(0, match[1].find_last_not_of('.') + 1));
    });
    static const Pattern prompt(R"(([A-Za-z_][\w.-]*)@([A-Za-z][\w-]*(?:\.[\w-]+)*)(?::[~/]| [~\w/.-]+\][$#]))");
    prompt.for_each(text, [&](const Pattern::Groups& match) {
        add_user(names, match[1]);
        add_host(names, match[2]);
    });
    const std::string host = R"(([A-Za-z0-9][\w-]*(?:\.[\w-]+)*))";
    static const std::array hosts{
        Pattern(host + R"(:\d+:\d+ \[\d+\] )"),             // NCCL
        Pattern(R"(\[)" + host + R"(:\d{3,}(?::\d+)*\])"),  // Open MPI and UCX
        Pattern(R"((?:srun: error: |slurmstepd-|\*\*\* (?:JOB|STEP) [\d.]+ ON ))" + host + R"((?:: task|: | CANC))"),
        Pattern(
            R"((?:(?:^|\n|: ) *host +: |\bhost(?:name)?=|tcp://|NCCL_COMM_ID=|(?i:master[_-]addr(?:ess)?|rdzv[_-]endpoint)[ =]))" +
            host),
    };
    for (const Pattern& pattern : hosts)
        pattern.for_each(text, [&](const Pattern::Groups& match) { add_host(names, match[1]); });
}

}  // namespace

bool PrivateNames::is_ordinary_word(std::string_view name) const {
    static const Pattern short_word(R"([A-Za-z]{1,2}|\d+)");
    return short_word.is_all_of(name) || vocabulary.contains(name);
}

PrivateNames private_names_in(const Report& report, std::string_view own_prose) {
    PrivateNames names{.vocabulary = vocabulary(own_prose)};
    for_each_string(report, [&](std::string_view key, const std::string& text) {
        if (key == "host") add_host(names, text);
        if (key == "hosts" && text.find_first_of("[, ") == std::string::npos) add_host(names, text);
        if (key == "user") add_user(names, text);
        if (key == "home" || key == "real_home") add_home(names, text);
        if (key == "NCCL_COMM_ID") add_host(names, text.substr(0, text.find(':')));
    });
    const Identity own = own_identity();
    add_user(names, own.user);
    add_home(names, own.home);
    add_home(names, own.real_home);
    return names;
}

void add_names_in_text(const Report& report, PrivateNames& names) {
    static const Pattern word("[A-Za-z0-9]+");
    for_each_string(report, [&](std::string_view key, const std::string& text) {
        add_from_text(names, text);
        if (key == "kernel" || key == "function")
            word.for_each(text, [&](const Pattern::Groups& match) { names.words_of_code.emplace(match[0]); });
    });
    add_host(names, host_name());
}

}  // namespace cudiag
