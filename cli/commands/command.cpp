#include "cli/commands/command.hpp"

#include <algorithm>
#include <cctype>

#include "support/text/text.hpp"

namespace cudiag {

const std::vector<Command>& all_commands() {
    static const std::vector<Command> commands{
        archs_subcommand(),    completion_subcommand(), doctor_subcommand(),           env_subcommand(),
        explain_subcommand(),  history_subcommand(),    kernel_subcommand(),           kernel_start_subcommand(),
        man_page_subcommand(), report_subcommand(),     report_cell_subcommand(),      report_record_subcommand(),
        run_subcommand(),      selftest_subcommand(),   selftest_subject_subcommand(),
    };
    return commands;
}

std::vector<Command> public_commands() {
    std::vector<Command> commands = all_commands();
    std::erase_if(commands, [](const Command& command) { return command.summary.empty(); });
    return commands;
}

std::string value_name(const Option& option) {
    if (!option.choices.empty()) return join(option.choices, "|");
    std::string name = option.name.substr(option.name.find_first_not_of('-'));
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
    return name;
}

std::string usage_of(const Option& option) {
    if (!option.takes_value()) return option.name;
    if (!option.is_positional()) return option.name + " " + value_name(option);
    return value_name(option) + (option.is_repeated() && !option.name.ends_with("...") ? "..." : "");
}

std::string usage_of(const Command& command) {
    std::string usage = "cudiag " + command.name;
    for (const Option& option : command.options) {
        const bool is_required = option.is_positional() && !option.choices.empty();
        usage += is_required ? " " + usage_of(option) : " [" + usage_of(option) + "]";
    }
    return command.trailing_command != nullptr ? usage + " [--] COMMAND..." : usage;
}

}  // namespace cudiag
