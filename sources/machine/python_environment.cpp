#include "sources/machine/python_environment.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <set>

#include "support/system/programs.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::chrono::seconds patience(30);
constexpr std::string_view opening = "cudiag-answer";

// Editable installs are on no path: a finder maps each to its folder. Conda keeps libraries beside Python's own.
constexpr const char* question = R"(
import os, sys
folders = [folder for folder in sys.path if folder]
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        folders += getattr(module, "MAPPING", {}).values()
if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
    folders.append(os.path.join(sys.prefix, "lib"))
words = ["cudiag-answer", sys.executable, "%d.%d.%d" % sys.version_info[:3]] + folders
sys.stdout.buffer.write(b"".join(b"\0" + os.fsencode(word) for word in words) + b"\0\0")
sys.stdout.flush()
os._exit(0)
)";

class Walk {
public:
    Walk(PythonEnvironment& found, Progress& progress) : found_(found), progress_(progress) {}

    void search(const fs::path& root) {
        for (std::vector<fs::path> waiting{root}; !waiting.empty();) {
            const fs::path folder = std::move(waiting.back());
            waiting.pop_back();
            if (!is_new(folder)) continue;
            progress_.show("looking for binaries in " + folder.string(), bytes_, 0);
            std::error_code error;
            for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
                found_.is_complete = ++entries_ <= most_entries_searched;
                if (!found_.is_complete) return;
                visit(*entry, waiting);
            }
        }
    }

private:
    bool is_new(const fs::path& path) {
        struct stat info {};
        if (stat(path.c_str(), &info) != 0 || !seen_.emplace(info.st_dev, info.st_ino).second) return false;
        if (S_ISREG(info.st_mode)) bytes_ += static_cast<std::uint64_t>(info.st_size);
        return true;
    }

    // A site-packages folder counts only if it is on the path itself.
    void visit(const fs::directory_entry& entry, std::vector<fs::path>& waiting) {
        static const RE2 passed_over(R"(\..*|__pycache__|stubs|(site|dist)-packages|.*\.(dist|egg)-info)", RE2::Latin1);
        static const RE2 binary(R"(.*\.(so(\.\d+)*|cubin|fatbin))", RE2::Latin1);
        const std::string name = entry.path().filename();
        std::error_code ignored;
        if (entry.is_directory(ignored)) {
            if (!RE2::FullMatch(name, passed_over)) waiting.push_back(entry.path());
            return;
        }
        const bool is_candidate =
            RE2::FullMatch(name, binary) || (!contains(name, ".") && access(entry.path().c_str(), X_OK) == 0);
        if (is_candidate && entry.is_regular_file(ignored) && is_new(entry.path()))
            found_.files.push_back(entry.path());
    }

    PythonEnvironment& found_;
    Progress& progress_;
    std::set<std::pair<dev_t, ino_t>> seen_;
    std::size_t entries_ = 0;
    std::uint64_t bytes_ = 0;
};

}  // namespace

PythonEnvironment read_python_environment(const std::string& python, Progress& progress) {
    const fs::path in_folder = fs::path(python) / "bin/python";
    std::vector<std::string> words;
    try {
        const Finished answer =
            run_program({is_file(in_folder) ? in_folder.string() : python, "-c", question}, patience);
        if (!answer.was_in_time && !contains(answer.printed, opening))
            throw UserError(fmt::format("it did not answer as Python does within {} seconds", patience.count()));
        words = split(answer.printed, '\0');
        words.erase(words.begin(), std::ranges::find(words, opening));
        const std::vector<std::string> lines = split(trim(answer.printed), '\n');
        if (words.size() < 3)
            throw UserError("it did not answer as Python does" +
                            (lines.empty() ? "" : ": " + lines.back().substr(0, 200)));
    } catch (const UserError& error) {
        throw UserError(fmt::format("cannot ask {} for its packages: {}", python, error.what()));
    }
    PythonEnvironment found{.executable = words[1], .version = words[2]};
    Walk walk(found, progress);
    for (auto folder = words.begin() + 3; folder != words.end() && !folder->empty() && found.is_complete; ++folder)
        walk.search(*folder);
    std::ranges::sort(found.files);
    return found;
}

}  // namespace cudiag
