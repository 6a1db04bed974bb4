// Answers as `cudiag explain --format json` does, for one log after another, so that the rules are compiled only once.
// A log on stdin is a line with its size, and then its bytes. An answer is one line, which is empty if it was refused.
#include <iostream>

#include "analyzers/log/rules.hpp"
#include "cli/folder/own_report.hpp"
#include "report/json/json.hpp"
#include "sources/log/log_file.hpp"
#include "support/text/text.hpp"
#include "tests/tools/memory_file.hpp"

namespace {

using namespace cudiag;

std::string answer(const std::string& log) {
    const MemoryFile file(log);
    try {
        const Evidence evidence = read_logs({file.path()}, message_rules());
        return std::string(trim(to_json(report_of(evidence), Layout::compact)));
    } catch (const UserError&) {
        return "";
    }
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): the tests see it end
    for (std::streamsize size = 0; std::cin >> size && std::cin.ignore();) {
        std::string log(static_cast<std::size_t>(size), '\0');
        std::cin.read(log.data(), size);
        std::cout << answer(log) << '\n' << std::flush;
    }
}
