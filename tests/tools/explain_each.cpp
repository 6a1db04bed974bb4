// Answers as `cudiag explain --format json` does, for one log after another, so that the rules are compiled only once.
// A log on stdin is a line with its size, and then its bytes. An answer is one line, which is empty if it was refused.
#include <sys/mman.h>

#include <iostream>

#include "analyzers/log/rules.hpp"
#include "cli/folder/own_report.hpp"
#include "report/json/json.hpp"
#include "sources/log/log_file.hpp"
#include "support/system/files.hpp"
#include "support/text/text.hpp"

namespace {

using namespace cudiag;

std::string answer(const std::string& log) {
    const Descriptor file(memfd_create("log", 0));
    write_all(file.get(), log);
    try {
        const Evidence evidence = read_logs({"/proc/self/fd/" + std::to_string(file.get())}, message_rules());
        return std::string(trim(to_json(report_of(evidence), Layout::compact)));
    } catch (const UserError&) {
        return "";
    }
}

}  // namespace

int main() {
    for (std::streamsize size = 0; std::cin >> size && std::cin.ignore();) {
        std::string log(static_cast<std::size_t>(size), '\0');
        std::cin.read(log.data(), size);
        std::cout << answer(log) << '\n' << std::flush;
    }
}
