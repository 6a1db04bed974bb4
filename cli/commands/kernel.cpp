#include <fmt/format.h>
#include <sys/stat.h>

#include "cli/commands/command.hpp"
#include "cli/run/preload.hpp"
#include "report/json/notebook.hpp"
#include "support/system/programs.hpp"
#include "support/system/self.hpp"
#include "support/system/terminal.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr const char* start_command = "start-kernel";

struct KernelOptions {
    std::string action;
    std::string python;
    std::string name = "cudiag";
    std::string display_name = "Python (cudiag)";
    std::string mode;
    std::string prefix;
    bool for_user = false;
    bool for_environment = false;
};

bool has_ipykernel(const fs::path& python) {
    constexpr std::chrono::seconds patience(120);
    constexpr const char* script = "import importlib.util as u, sys; sys.exit(not u.find_spec('ipykernel'))";
    try {
        return run_program({python, "-c", script}, patience).status == 0;
    } catch (const UserError&) {
        return false;
    }
}

fs::path choose_python(const std::string& wanted) {
    std::vector<std::string> names{"python", "python3"};
    const fs::path prefix = own_executable().parent_path().parent_path();
    if (is_file(prefix / "pyvenv.cfg") || is_file(prefix / "conda-meta/history"))
        names.insert(names.begin(), prefix / "bin/python");
    if (!wanted.empty()) names = {wanted};
    std::optional<fs::path> first;
    for (const std::string& name : names) {
        std::optional<fs::path> python = find_program(name);
        if (python && has_ipykernel(*python)) return *python;
        if (!first) first = python;
    }
    if (!first) throw UserError(names.front() + " was not found; name your notebooks' Python with --python");
    throw UserError(fmt::format("{0} has no ipykernel; run {0} -m pip install ipykernel, or name another with --python",
                                shell_quoted(first->string())));
}

fs::path jupyter_folder(const KernelOptions& options) {
    if (int{options.for_user} + int{options.for_environment} + int{!options.prefix.empty()} > 1)
        throw UserError("give only one of --user, --sys-prefix and --prefix");
    if (options.for_environment) return choose_python(options.python).parent_path().parent_path() / "share/jupyter";
    if (!options.prefix.empty()) return fs::path(options.prefix) / "share/jupyter";
    if (!variable("JUPYTER_DATA_DIR").empty()) return variable("JUPYTER_DATA_DIR");
    if (!variable("XDG_DATA_HOME").empty()) return fs::path(variable("XDG_DATA_HOME")) / "jupyter";
    if (variable("HOME").empty()) throw UserError("HOME is not set; say where the kernel belongs with --prefix");
    return fs::path(variable("HOME")) / ".local/share/jupyter";
}

// Jupyter's own rule. It ignores case.
std::string folder_name(const std::string& given) {
    std::string name = lowered(given);
    if (name.find_first_not_of('.') == std::string::npos ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string::npos)
        throw UserError("--name may hold only letters, digits, '.', '_' and '-', not '" + name + "'");
    return name;
}

KernelSpec specification(const KernelOptions& options) {
    shim_variables();  // fails now, and not each time that the kernel starts
    KernelSpec kernel{.command = {own_executable(), start_command, choose_python(options.python), "-m",
                                  "ipykernel_launcher", "-f", "{connection_file}", "--ext=cudiag"},
                      .display_name = options.display_name,
                      .language = "python",
                      .abilities = {{"debugger", true}}};
    if (!options.mode.empty()) kernel.variables["CUDIAG_MODE"] = options.mode;
    return kernel;
}

bool is_ours(const fs::path& file) {
    const Words command = kernel_spec_from_json(start_of_file(file)).value_or(KernelSpec()).command;
    return std::ranges::find(command, start_command) != command.end();
}

void install(const KernelOptions& options, const fs::path& file) {
    const std::string text = to_json(specification(options));
    const mode_t denied = umask(0);
    umask(denied);
    try {
        std::error_code error;
        fs::create_directories(file.parent_path(), error);
        if (error) throw UserError(error.message());
        replace_file(file, text, DEFFILEMODE & ~denied);
    } catch (const UserError& error) {
        throw UserError(fmt::format("cannot write {}: {}", file.string(), error.what()));
    }
    say(fmt::format("installed {}; in Jupyter, choose the kernel \"{}\"", file.string(), options.display_name));
}

void uninstall(const fs::path& file) {
    if (unlink(file.c_str()) != 0) throw UserError(fmt::format("cannot remove {}: {}", file.string(), error_text()));
    rmdir(file.parent_path().c_str());
    say("removed " + file.string());
}

int manage_kernel(const KernelOptions& options) {
    const fs::path file = jupyter_folder(options) / "kernels" / folder_name(options.name) / "kernel.json";
    if (std::error_code ignored; fs::is_symlink(file, ignored) || (is_file(file) && !is_ours(file)))
        throw UserError(file.string() + " is not cudiag's, so it stays; choose another --name");
    if (options.action == "install") {
        install(options, file);
    } else {
        uninstall(file);
    }
    return 0;
}

// What kernel.json runs. The environment is set now, so that whatever Jupyter itself preloads is kept.
int start_kernel(const Words& command) {
    if (command.empty()) throw UserError("no command was given");
    add_shim_to_environment();
    const std::string ours = own_executable().parent_path().parent_path() / "share/cudiag/python";
    setenv("PYTHONPATH", (variable("PYTHONPATH").empty() ? ours : ours + ":" + variable("PYTHONPATH")).c_str(), 1);
    try {
        become_program(command);
    } catch (const std::system_error& error) {
        throw UserError(
            fmt::format("cannot start {}: {}; run cudiag kernel install again", command[0], error.code().message()));
    }
}

KernelOptions kernel_options;
std::vector<std::string> kernel_command;

}  // namespace

Command kernel_subcommand() {
    return {
        .name = "kernel",
        .summary = "Add or remove a Jupyter kernel that shows the diagnosis under the failing cell.",
        .options = {{"ACTION", "Add the kernel, or remove it", &kernel_options.action, {"install", "uninstall"}},
                    {"--python", "The Python that runs the cells (default: this environment's)",
                     &kernel_options.python},
                    {"--name", "The kernel's name (default: cudiag)", &kernel_options.name},
                    {"--display-name", "Its name in Jupyter's menus", &kernel_options.display_name},
                    {"--mode", "As for cudiag run", &kernel_options.mode, modes},
                    {"--user", "Put it in your own Jupyter folder (default)", &kernel_options.for_user},
                    {"--sys-prefix", "Put it in the Python's environment", &kernel_options.for_environment},
                    {"--prefix", "Put it in PREFIX/share/jupyter", &kernel_options.prefix}},
        .examples = {"cudiag kernel install", "cudiag kernel install --python ~/envs/nlp/bin/python --name nlp-cudiag"},
        .run = [] { return manage_kernel(kernel_options); },
    };
}

Command kernel_start_subcommand() {
    return {
        .name = start_command,
        .trailing_command = &kernel_command,
        .run = [] { return start_kernel(kernel_command); },
    };
}

}  // namespace cudiag
