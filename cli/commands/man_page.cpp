#include <fmt/format.h>

#include "cli/commands/command.hpp"
#include "support/system/terminal.hpp"

namespace cudiag {
namespace {

constexpr const char* description = R"(.SH DESCRIPTION
.B cudiag run
preloads a small library into a program and every process that it starts.
When a CUDA call or kernel fails, cudiag prints the cause, the line of your own code and a fix.
The program needs no change and no rebuild.
.PP
Where a command cannot be wrapped,
.B eval \(dq$(cudiag env)\(dq
or
.B LD_PRELOAD=libcudiag.so
does the same.
cudiag sends nothing anywhere.
)";

constexpr const char* reference = R"(.SH ENVIRONMENT
.TP
.BR CUDIAG_MODE ", " CUDIAG_DIR ", " CUDIAG_CUPTI ", " CUDIAG_DUMP ", " CUDIAG_KEEP ", " CUDIAG_STALL
The same as the options of
.BR "cudiag run" ;
a bare preload reads them too.
.TP
.B CUDIAG_USER_CODE
Packages and folders that hold your own Python code, with commas between them.
A minus before one says that it does not.
.TP
.B CUDIAG_SITE
A file of the site's own advice, which is added to reports.
.TP
.B CUDIAG_SPOOL
A site's folder for everyone's reports, which
.B cudiag history
reads.
.TP
.B NO_COLOR
Turns off colour, which is only ever used on a terminal.
.TP
.B TMPDIR
Where a running process keeps its record; it should be local to the node.
.SH FILES
.TP
.I cudiag\-reports/DATE\-TIME\-PID/
Holds report.md and report.json after a failure.
.SH EXIT STATUS
.B run
ends as its command did, with 127 if that is not found and 126 if it cannot be run.
.BR report ", " explain " and " doctor
exit with 0 when they did their job, and with 1 for a finding under
.BR \-\-check .
Bad usage and unreadable input give 2.
)";

std::string roff(const std::string& text) {
    std::string escaped = "\\&";
    for (const char letter : text) {
        switch (letter) {
            case '\\': escaped += "\\e"; break;
            case '-': escaped += "\\-"; break;
            case '\'': escaped += "\\(aq"; break;
            case '`': escaped += "\\(ga"; break;
            case '"': escaped += "\\(dq"; break;
            default: escaped += letter;
        }
    }
    return escaped;
}

std::string verbatim(const std::vector<std::string>& lines) {
    std::string text = ".nf\n";
    for (const std::string& line : lines) text += roff(line) + "\n";
    return text + ".fi\n";
}

std::string section_for(const Command& command) {
    std::string text = fmt::format(".SS {}\n{}\n", roff(command.name), roff(command.summary));
    for (const Option& option : command.options) {
        const std::string variable = option.variable.empty() ? "" : "; or set " + option.variable;
        text += fmt::format(".TP\n.B {}\n{}\n", roff(usage_of(option)), roff(option.help + variable));
    }
    return command.examples.empty() ? text : text + ".PP\nFor example:\n.RS\n" + verbatim(command.examples) + ".RE\n";
}

int print_man_page() {
    std::string page = fmt::format(
        ".TH CUDIAG 1 2026-12-25 \"cudiag {}\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\ncudiag \\- {}\n.SH SYNOPSIS\n",
        CUDIAG_VERSION, tagline);
    for (const Command& command : public_commands()) page += ".HP 4\n" + roff(usage_of(command)) + "\n";
    page += ".HP 4\n" + roff("cudiag --help | --version") + "\n" + description + ".SH COMMANDS\n";
    for (const Command& command : public_commands()) page += section_for(command);
    print(page + reference + ".SH EXAMPLES\n" + verbatim(first_examples));
    return 0;
}

}  // namespace

Command man_page_subcommand() { return {.name = "man-page", .run = print_man_page}; }

}  // namespace cudiag
