#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "cli/commands/command.hpp"
#include "support/system/programs.hpp"
#include "support/system/terminal.hpp"
#include "support/text/spelling.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int bad_usage = 2;
constexpr std::size_t page_width = 80, option_column = 26, command_column = 14;

// CLI11 indents the lines of a description, but before 2.5 it does not break them.
std::string wrapped(std::string text, std::size_t indent) {
    for (std::size_t start = 0; indent + text.size() - start > page_width;) {
        const std::size_t space = text.rfind(' ', start + page_width - indent);
        if (space == std::string::npos || space < start) break;
        text[space] = '\n';
        start = space + 1;
    }
    return text;
}

int print_help(CLI::App& parser, const Words& examples, std::size_t column) {
    parser.get_formatter()->column_width(column);
    print(std::string(trim(parser.help())) + (examples.empty() ? "" : "\n\nExamples:\n  ") + join(examples, "\n  ") +
          "\n");
    return 0;
}

int print_general_help() {
    CLI::App parser(fmt::format("cudiag {}.\n", tagline), "cudiag");
    parser.set_help_flag("-h,--help", "Show this; after a command, show its options and examples");
    parser.add_flag("--version")->description("Show the version");
    for (const Command& command : public_commands())
        parser.add_subcommand(command.name, wrapped(command.summary, command_column))->group("Commands");
    parser.require_subcommand(1)->get_formatter()->label("SUBCOMMAND", "COMMAND");
    return print_help(parser, first_examples, command_column);
}

std::string suggestion(const std::string& word, const Words& known) {
    const std::string nearest = nearest_word(word, known);
    return nearest.empty() ? "" : "; did you mean " + nearest + "?";
}

void add_option(CLI::App& parser, const Option& option) {
    CLI::Option* added = std::visit(
        [&](auto* value) {
            if constexpr (std::is_same_v<decltype(value), bool*>) {
                return parser.add_flag(option.name, *value);
            } else {
                return parser.add_option(option.name, *value);
            }
        },
        option.value);
    added->description(wrapped(option.help, option_column));
    if (option.takes_value())
        added->type_name(option.is_positional() && option.choices.empty() ? "" : value_name(option));
    if (!option.variable.empty()) added->envname(option.variable);
    if (!option.is_positional()) added->allow_extra_args(false);
    if (!option.is_positional() && !option.is_repeated()) added->take_last();
    if (option.choices.empty()) return;
    added->required(option.is_positional());
    added->check([&option](const std::string& value) -> std::string {
        if (std::ranges::find(option.choices, value) != option.choices.end()) return "";
        throw UserError(fmt::format("{} must be one of {}, not '{}'{}", option.name, join(option.choices), value,
                                    suggestion(value, option.choices)));
    });
}

std::string complaint_about_extra(const std::string& word, const Command& command) {
    Words options{"--help"};
    for (const Option& option : command.options) {
        if (!option.is_positional()) options.push_back(option.name);
    }
    const std::string meant = suggestion(word.substr(0, word.find('=')), options);
    return fmt::format("{} does not take '{}'{}", command.name, word,
                       meant.empty() ? "; see cudiag " + command.name + " --help" : meant);
}

// What CLI11 leaves over is the options that it does not know, and then the trailing command.
int run(const Command& command, const Words& words) {
    CLI::App parser(wrapped(command.summary, 0) + "\n", "cudiag " + command.name);
    parser.set_help_flag("-h,--help", "Show this");
    parser.prefix_command(command.trailing_command != nullptr);
    for (const Option& option : command.options) add_option(parser, option);
    try {
        parser.parse(Words(words.rbegin(), words.rend()));
    } catch (const CLI::Success&) {
        if (command.trailing_command != nullptr)
            parser.add_option("COMMAND", *command.trailing_command, "The program and its arguments")->type_name("");
        return print_help(parser, command.examples, option_column);
    } catch (const CLI::ParseError& error) {
        const auto last = std::ranges::find(command.options, words.empty() ? "" : words.back(), &Option::name);
        if (last != command.options.end() && !last->is_positional() && last->takes_value())
            throw UserError(fmt::format("{} needs a value: {}", last->name, usage_of(*last)));
        Words extras = parser.remaining();
        std::erase(extras, "--");
        if (!extras.empty() && !parser.get_prefix_command()) throw UserError(complaint_about_extra(extras[0], command));
        throw UserError(fmt::format("{}; usage: {}", error.what(), usage_of(command)));
    }
    if (const Words rest = parser.remaining(); command.trailing_command != nullptr && !rest.empty()) {
        if (rest[0] != "--" && rest[0].starts_with('-')) throw UserError(complaint_about_extra(rest[0], command));
        command.trailing_command->assign(rest.begin() + (rest[0] == "--" ? 1 : 0), rest.end());
    }
    return command.run();
}

std::string advice_on_unknown_command(const Words& words) {
    Words known{"--help", "--version"};
    for (const Command& command : public_commands()) known.push_back(command.name);
    if (std::string meant = suggestion(words.front(), known); !meant.empty()) return meant;
    if (find_program(words.front())) return "; to watch that program: cudiag run " + command_line(words);
    if (!is_file(words.front())) return "; see cudiag --help";
    return words.front().ends_with(".py") ? "; to watch that script: cudiag run python " + shell_quoted(words.front())
                                          : "; to read that log: cudiag explain " + shell_quoted(words.front());
}

int dispatch(const Words& words) {
    if (words.empty()) throw UserError("no command was given; try cudiag run python train.py, or cudiag --help");
    const std::string& first = words.front();
    if (first == "--version" || first == "-V" || first == "version") {
        print("cudiag " CUDIAG_VERSION "\n");
        return 0;
    }
    if (first == "--help" || first == "-h" || first == "help") {
        if (words.size() > 1 && words[1] != "help" && !words[1].starts_with('-')) return dispatch({words[1], "--help"});
        return print_general_help();
    }
    const auto command = std::ranges::find(all_commands(), first, &Command::name);
    if (command == all_commands().end())
        throw UserError(fmt::format("'{}' is not a command{}", first, advice_on_unknown_command(words)));
    return run(*command, {words.begin() + 1, words.end()});
}

}  // namespace
}  // namespace cudiag

int main(int count, char** arguments) {
    int status = cudiag::bad_usage;
    try {
        status = cudiag::dispatch({arguments + 1, arguments + count});
    } catch (const std::exception& error) {
        cudiag::say(error.what());
    }
    std::fflush(nullptr);
    std::quick_exit(status);  // the static tables hold only memory, which is slow to free piece by piece
}
