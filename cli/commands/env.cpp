#include <fmt/format.h>

#include "cli/commands/command.hpp"
#include "cli/folder/spool.hpp"
#include "cli/run/preload.hpp"
#include "sources/site/advice_file.hpp"
#include "support/system/self.hpp"
#include "support/system/terminal.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

struct EnvOptions {
    std::string mode;
    std::string folder;
    bool cupti = false;
    bool dump = false;
    bool keep = false;
    std::string shell = "sh";
};

// So that `cudiag report` works later in the script.
Variables command_on_path() {
    const std::string folder = own_executable().parent_path();
    const std::vector<std::string> folders = split(variable("PATH"), ':');
    if (std::ranges::find(folders, folder) != folders.end()) return {};
    return {{"PATH", variable("PATH").empty() ? folder : variable("PATH") + ":" + folder}};
}

int print_environment(const EnvOptions& options) {
    Variables variables = shim_variables();
    variables.merge(command_on_path());
    // The shim reads no site's file.
    if (!site_advice().problem.empty()) say(site_advice().problem);
    if (variable("CUDIAG_MODE").empty() && !site_advice().mode.empty()) variables["CUDIAG_MODE"] = site_advice().mode;
    if (!site_spool().empty()) variables["CUDIAG_SPOOL"] = site_spool();
    if (!options.mode.empty()) variables["CUDIAG_MODE"] = options.mode;
    if (!options.folder.empty()) variables["CUDIAG_DIR"] = fs::absolute(options.folder);
    if (options.cupti) variables["CUDIAG_CUPTI"] = "1";
    if (options.dump) variables["CUDIAG_DUMP"] = "1";
    if (options.keep) variables["CUDIAG_KEEP"] = "1";
    std::string script;
    for (const auto& [name, value] : variables) {
        script += options.shell == "csh" ? fmt::format("setenv {} {};\n", name, shell_quoted(value))
                                         : fmt::format("export {}={};\n", name, shell_quoted(value));
    }
    print(script);
    return 0;
}

EnvOptions env_options;

}  // namespace

Command env_subcommand() {
    return {
        .name = "env",
        .summary = "Print the shell commands that put the rest of a job script under cudiag.",
        .options = {{"--mode", "As for cudiag run", &env_options.mode, modes},
                    {"--dir", "The report's folder (default: a new one in ./cudiag-reports)", &env_options.folder},
                    {"--cupti", "Also watch calls inside a statically linked CUDA runtime", &env_options.cupti},
                    {"--dump", "As for cudiag run", &env_options.dump},
                    {"--keep", "Store the report of a healthy run too", &env_options.keep},
                    {"--shell",
                     "sh (default) also suits bash and zsh, and csh suits tcsh",
                     &env_options.shell,
                     {"sh", "csh"}}},
        .examples = {"eval \"$(cudiag env)\"", "eval \"$(cudiag env --mode async --dir \"reports/$SLURM_JOB_ID\")\""},
        .run = [] { return print_environment(env_options); },
    };
}

}  // namespace cudiag
