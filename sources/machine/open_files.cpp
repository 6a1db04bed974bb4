#include "sources/machine/open_files.hpp"

#include <fmt/format.h>

#include "support/system/files.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {

std::string file_being_saved(int pid, std::int64_t since_epoch_ms) {
    static const Pattern is_no_checkpoint(
        R"(^/(?:dev|proc|sys|memfd:)|\(deleted\)$|tfevents|/cudiag-[^/]*$|\.(?:log|out|err|txt|csv|jsonl?|wandb|lock|db)(?:\.\d+)?$|/[^/]*logs?(?:[._-][^/]*)?$)");
    for (const fs::path& link : entries_of(fmt::format("/proc/{}/fd", pid))) {
        struct stat opened {};
        const bool is_written = lstat(link.c_str(), &opened) == 0 && (opened.st_mode & S_IWUSR) != 0;
        if (!is_written || parse_integer(link.filename().native()) <= STDERR_FILENO) continue;
        std::error_code ignored;
        std::string target = fs::read_symlink(link, ignored);
        if (!is_no_checkpoint.is_in(target) && is_file(link) && modified_ms(link) >= since_epoch_ms) return target;
    }
    return "";
}

}  // namespace cudiag
