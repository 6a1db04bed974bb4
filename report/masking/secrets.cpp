#include "report/masking/secrets.hpp"

#include <utility>

#include "cudiag/secret_names.hpp"
#include "report/json/parts.hpp"
#include "support/secrets/secrets.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t longest_command = 2000;

bool names_code(std::string_view key) {
    return secret_names::is_any(key, {"cause", "kernel", "function", "call", "uuid", "host"});
}

}  // namespace

void mask_secrets(Report& report) {
    SecretMask mask;
    for (ListedProcess& process : report.processes) {
        if (process.arguments.empty()) continue;
        // It is masked before it is cut, because part of a secret would not be recognised.
        const std::string line = command_line(mask.masked_words(std::exchange(process.arguments, {})));
        process.command = cut_to(mask("", line), longest_command);
    }
    for_each_string(std::as_const(report), [&](std::string_view key, const std::string& text) {
        if (!names_code(key)) mask.learn_from(key, text);
    });
    for_each_string(report, [&](std::string_view key, std::string& text) {
        if (!names_code(key)) text = mask(key, text);
    });
}

}  // namespace cudiag
