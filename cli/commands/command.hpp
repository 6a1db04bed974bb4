// A subcommand, described once. Parsing, help, completion and the manual page are derived from it.
#pragma once

#include <functional>
#include <variant>

#include "cudiag/report.hpp"
#include "support/system/programs.hpp"

namespace cudiag {

struct Option {
    std::string name;  // "--format", or "FILE" for a positional argument
    std::string help;
    std::variant<bool*, std::string*, Words*> value;  // must outlive the command
    Words choices;                                    // a positional argument that has them is required
    std::string variable;                             // of the environment, read when the option is absent

    bool is_positional() const { return !name.starts_with('-'); }
    bool takes_value() const { return !std::holds_alternative<bool*>(value); }
    bool is_repeated() const { return std::holds_alternative<Words*>(value); }
};

struct Command {
    std::string name;
    std::string summary;  // empty for a command that only cudiag itself starts
    std::vector<Option> options;
    Words examples;
    // If set, takes the words after the options, so that none of them is read as an option of cudiag's.
    Words* trailing_command = nullptr;
    std::function<int()> run;  // returns the exit status, or throws UserError
};

// Each is described in the file of its name, and listed in command.cpp.
Command archs_subcommand();
Command completion_subcommand();
Command doctor_subcommand();
Command env_subcommand();
Command explain_subcommand();
Command history_subcommand();
Command kernel_subcommand();
Command kernel_start_subcommand();
Command man_page_subcommand();
Command report_subcommand();
Command report_cell_subcommand();
Command report_record_subcommand();
Command run_subcommand();
Command selftest_subcommand();
Command selftest_subject_subcommand();

// In the order of their names.
const std::vector<Command>& all_commands();
std::vector<Command> public_commands();  // without those that only cudiag itself starts

inline constexpr const char* tagline = "names the cause, the line and the fix when CUDA fails";
inline const Words modes(mode_names.begin(), mode_names.end());
inline const Words first_examples{"cudiag run python train.py", "cudiag explain slurm-4242.out", "cudiag doctor",
                                  "cudiag report --format markdown"};

std::string value_name(const Option& option);  // "sync|async|off", or "DIR"
std::string usage_of(const Option& option);    // "--mode sync|async|off"
std::string usage_of(const Command& command);  // "cudiag report [--check] [DIR]"

}  // namespace cudiag
