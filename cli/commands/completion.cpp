#include <fmt/format.h>
#include <re2/re2.h>

#include "cli/commands/command.hpp"
#include "support/system/terminal.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// An empty COMPREPLY falls back on file names.
constexpr const char* bash_frame = R"bash(# Completes cudiag in bash; written by `cudiag completion bash`.
_cudiag() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
    local flags='' valued='' words='' wraps='' index
    [[ $current == = ]] && current=
    [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        flags=--version words='{commands}'
    else
        case ${{COMP_WORDS[1]}} in
{cases}        esac
    fi
    for ((index = 2; wraps && index <= COMP_CWORD; index++)); do
        if [[ " $valued " == *" ${{COMP_WORDS[index]}} "* ]]; then
            [[ ${{COMP_WORDS[++index]:-}} == = ]] && ((++index))
        elif [[ ${{COMP_WORDS[index]}} != -* || ${{COMP_WORDS[index - 1]}} == -- ]]; then
            if declare -F _command_offset >/dev/null; then
                _command_offset "$index"
            elif ((index == COMP_CWORD)); then
                mapfile -t COMPREPLY < <(compgen -c -- "$current")
            fi
            return 0
        fi
    done
    if [[ " $valued " == *" $previous "* ]]; then
        case "${{COMP_WORDS[1]}} $previous" in
{choices}            *) words= ;;
        esac
    elif [[ $current == -* ]]; then
        words="--help $flags $valued"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _cudiag cudiag
)bash";

constexpr const char* zsh_frame = R"zsh(#compdef cudiag
# Completes cudiag in zsh; written by `cudiag completion zsh`.
_cudiag() {{
    local curcontext=$curcontext state line
    local -a subcommands=(
{commands}    )
    _arguments -C '(- *)--help[Show the commands]' '(- *)--version[Show the version]' \
        '1: :{{_describe command subcommands}}' '*:: :->arguments' && return
    [[ $state == arguments ]] || return 1
    case $words[1] in
{cases}    esac
}}
if [[ $funcstack[1] == _cudiag ]]; then _cudiag "$@"; else compdef _cudiag cudiag; fi
)zsh";

std::string bash_completion() {
    std::vector<std::string> names;
    std::string cases, choices;
    for (const Command& command : public_commands()) {
        names.push_back(command.name);
        std::vector<std::string> flags, valued, words;
        for (const Option& option : command.options) {
            if (option.is_positional()) {
                words.insert(words.end(), option.choices.begin(), option.choices.end());
                continue;
            }
            (option.takes_value() ? valued : flags).push_back(option.name);
            if (option.choices.empty()) continue;
            choices += fmt::format("            '{} {}') words='{}' ;;\n", command.name, option.name,
                                   join(option.choices, " "));
        }
        cases +=
            fmt::format("            {}) flags='{}' valued='{}' words='{}'{} ;;\n", command.name, join(flags, " "),
                        join(valued, " "), join(words, " "), command.trailing_command != nullptr ? " wraps=1" : "");
    }
    return fmt::format(bash_frame, fmt::arg("commands", join(names, " ")), fmt::arg("cases", cases),
                       fmt::arg("choices", choices));
}

std::string zsh_argument(const Option& option) {
    std::string help = option.help;
    RE2::GlobalReplace(&help, R"([\[\]:\\])", R"(\\\0)");
    const std::string repeats = option.is_repeated() ? "*" : "";
    const std::string values = option.choices.empty() ? "_files" : "(" + join(option.choices, " ") + ")";
    if (option.is_positional()) return fmt::format("{}:{}:{}", repeats, help, values);
    if (!option.takes_value()) return fmt::format("{}[{}]", option.name, help);
    return fmt::format("{}{}=[{}]:value:{}", repeats, option.name, help, values);
}

std::string zsh_completion() {
    std::string commands, cases;
    for (const Command& command : public_commands()) {
        commands += "        " + shell_quoted(command.name + ":" + command.summary) + "\n";
        const bool wraps = command.trailing_command != nullptr;
        std::vector<std::string> arguments{wraps ? "_arguments -S -A '-*'" : "_arguments -S",
                                           "'--help[Show the options and examples]'"};
        for (const Option& option : command.options) arguments.push_back(shell_quoted(zsh_argument(option)));
        if (wraps) arguments.emplace_back("'*:::command:_normal'");
        cases += fmt::format("        {}) {} ;;\n", command.name, join(arguments, " \\\n            "));
    }
    return fmt::format(zsh_frame, fmt::arg("commands", commands), fmt::arg("cases", cases));
}

std::string shell;

int print_completion() {
    print(shell == "zsh" ? zsh_completion() : bash_completion());
    return 0;
}

}  // namespace

Command completion_subcommand() {
    return {
        .name = "completion",
        .summary = "Print the script that completes cudiag's commands in a shell.",
        .options = {{"SHELL", "The shell to print it for", &shell, {"bash", "zsh"}}},
        .examples = {"eval \"$(cudiag completion bash)\"", "cudiag completion zsh > \"${fpath[1]}/_cudiag\""},
        .run = print_completion,
    };
}

}  // namespace cudiag
