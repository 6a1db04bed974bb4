#include "cli/folder/spool.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <csignal>

#include "report/dates/dates.hpp"
#include "report/json/json.hpp"
#include "sources/site/advice_file.hpp"
#include "support/system/self.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// Another user may have taken a name first. All of a job's ranks pass over the same ones.
fs::path find_own_folder(const fs::path& spool) {
    constexpr int most_tries = 1000;
    for (int taken = 0; taken < most_tries; ++taken) {
        fs::path folder = spool / (taken == 0 ? std::to_string(geteuid()) : fmt::format("{}-{}", geteuid(), taken));
        if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) break;
        struct stat info {};
        if (lstat(folder.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid()) return folder;
    }
    return {};
}

}  // namespace

fs::path site_spool() {
    const std::string spool = variable("CUDIAG_SPOOL");
    return spool.starts_with('/') ? spool : site_advice().spool;
}

const fs::path& own_spool() {
    static const fs::path folder = site_spool().empty() ? fs::path() : find_own_folder(site_spool());
    return folder;
}

std::string problem_with_spool() {
    const fs::path spool = site_spool();
    struct stat info {};
    constexpr mode_t shared = S_ISVTX | S_IWOTH | S_IXOTH;
    if (spool.empty() ||
        (stat(spool.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && (info.st_mode & shared) == shared))
        return "";
    return fmt::format(
        "the spool {0} must be a folder that all may write to and none may clear: install -d -m 1777 {0}",
        shell_quoted(spool.string()));
}

// Each node has a file of its own, since NFS can lose what two machines append to one.
void note_in_spool(const Stay& stay) {
    constexpr std::size_t date_size = 10;
    if (own_spool().empty()) return;
    std::signal(SIGXFSZ, SIG_IGN);
    const fs::path path = own_spool() / fmt::format("{}-{}{}", date_for_scripts(epoch_ms()).substr(0, date_size),
                                                    short_hash(host_name()), stays_extension);
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
    write_all(file.get(), to_json(stay));
}

}  // namespace cudiag
