#include "report/masking/private_names.hpp"

#include "report/json/parts.hpp"
#include "report/masking/host_names.hpp"
#include "support/system/self.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t longest_name = 255;

// The words of cudiag's own sentences, and those that stacks and commands are full of.
Vocabulary vocabulary(std::string_view own_prose) {
    constexpr std::string_view common =
        "abs admin api app args base batch bin box build char cluster code compute conda conv core cpu cuda cuda0 data "
        "debug default demo deploy dev devel develop dict docker env etc eval exp fit forward gpu grad guest head home "
        "host init int item jax job lab len lib list local log login loss main map mask master max mean min model "
        "models net node norm nvidia ops opt pad pip python python3 pytorch rank ray root run runner self server "
        "service shared slurm source src std step str stream student sum sys system tensor test testing tests tmp "
        "torch train trainer ubuntu user users usr var venv view void work worker workspace";
    static const std::vector<std::string> common_words = split(common, ' ');
    Vocabulary words(common_words.begin(), common_words.end());
    const auto is_letter = [](char one) { return one >= 'a' && one <= 'z'; };
    for (const auto* at = own_prose.begin(); at != own_prose.end();) {
        const auto* end = std::find_if_not(at, own_prose.end(), is_letter);
        if (end - at >= 3) words.insert(std::string_view(at, end));
        at = std::find_if(end, own_prose.end(), is_letter);
    }
    return words;
}

void add_user(PrivateNames& names, std::string_view user) {
    if (!user.empty() && user.size() <= longest_name && user != "USER") names.users.emplace(user);
}

void add_host(PrivateNames& names, std::string_view host) {
    if (host.empty() || host.size() > longest_name || host == "localhost" || host == "127.0.0.1" || host == "0.0.0.0")
        return;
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

// The first part of mlflow.example.org is a word, and that of gpu17.example.org a name.
void add_server(PrivateNames& names, std::string_view host) {
    static const Pattern numbered(R"(^[^.]{2,}\d|^[^.]*$)");
    if (names.domains.contains(host) || names.domains.contains(host.substr(host.find('.') + 1))) return;
    if (numbered.is_in(host)) {
        add_host(names, host);
    } else if (host.size() <= longest_name && names.hosts.try_emplace(std::string(host), names.host_count + 1).second) {
        ++names.host_count;
    }
}

// Such a folder's name may hold spaces. It ends at a separator, or else with its last capitalised word.
void add_windows_users(PrivateNames& names, std::string_view text) {
    const std::string letter = R"([^\s\\/:*?"<>|,;=])", space = R"((?:\\? |%20))";
    const std::string homes = R"((?i:(?:\b[a-z]:|/[a-z])[\\/]+(?:users|documents and settings)[\\/]+))";
    static const Pattern ended(homes + "(" + letter + "+(?:,?" + space + letter + R"(+){0,4})(?:/|\\[^ ]))");
    static const Pattern capitalised("(?:" + homes + "|/Users/|/home/)(" + R"([\w.\x80-\xff-]+(?:)" + space +
                                     R"((?:[a-z]{2,3} ){0,2}(?:[A-Z]')?[A-Z\x80-\xff][\w.\x80-\xff-]*)+)(:?))");
    ended.for_each(text, [&](const Pattern::Groups& match) { add_user(names, match[1]); });
    capitalised.for_each(text, [&](const Pattern::Groups& match) {
        const bool ends_in_drive = !match[2].empty() && tail(match[1], 2).starts_with(' ');
        if (!ends_in_drive) add_user(names, match[1].substr(0, match[1].find_last_not_of('.') + 1));
    });
}

// A log comes from a machine that cudiag never saw.
void add_from_text(PrivateNames& names, std::string_view text, bool is_command) {
    add_windows_users(names, text);
    static const Pattern user(
        R"((?:/(?:home\w{0,2}|[Uu]sers|u)/(?:(?:\w|users?|\d{5})/)?|[A-Za-z]:\\+(?i:users)\\+|/torchinductor_|/pytest-of-|/(?:user|users)/)([\w\x80-\xff][\w.@\x80-\xff-]*))");
    user.for_each(text, [&](const Pattern::Groups& match) {
        add_user(names, match[1].substr(0, match[1].find_last_not_of('.') + 1));
    });
    static const Pattern prompt(R"(([A-Za-z_][\w.-]*)@([A-Za-z][\w-]*(?:\.[\w-]+)*)(?::[~/]| [~\w/.-]+\][$#]))");
    prompt.for_each(text, [&](const Pattern::Groups& match) {
        add_user(names, match[1]);
        add_host(names, match[2]);
    });
    for (const std::string_view node : nodes_in(text)) add_host(names, node);
    for (const std::string_view server : servers_in(text, is_command)) add_server(names, server);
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
        if (key == "version") names.versions.insert(text);
        if (key == "user") add_user(names, text);
        if (key == "home" || key == "real_home") add_home(names, text);
        if (key == "NCCL_COMM_ID") add_host(names, text.substr(0, text.find(':')));
    });
    for (const ListedProcess& process : report.processes) {
        for (const auto& [package, version] : process.packages) names.versions.insert(version);
    }
    const Identity own = own_identity();
    add_user(names, own.user);
    add_home(names, own.home);
    add_home(names, own.real_home);
    return names;
}

void add_names_in_text(const Report& report, PrivateNames& names) {
    static const Pattern word("[A-Za-z0-9]+"), package(R"(-packages/(\w+))");
    for_each_string(report, [&](std::string_view key, const std::string& text) {
        add_from_text(names, text, key == "command");
        package.for_each(text, [&](const Pattern::Groups& match) { names.words_of_code.emplace(match[1]); });
        if (key == "kernel" || key == "function")
            word.for_each(text, [&](const Pattern::Groups& match) { names.words_of_code.emplace(match[0]); });
    });
    add_host(names, host_name());
}

}  // namespace cudiag
