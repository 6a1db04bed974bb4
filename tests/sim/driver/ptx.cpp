#include <regex>

#include "driver/code_formats.hpp"
#include "settings.hpp"

namespace sim::ptx {
namespace {

// From the kernel's name to its body. Empty if there is none.
std::string heading(const std::string& text, const std::string& kernel) {
    const std::size_t begin = text.find(".entry " + kernel + "(");
    return begin != std::string::npos ? text.substr(begin, text.find('{', begin) - begin) : "";
}

// The one to three numbers after a directive, or zeros.
std::array<unsigned, 3> sizes_after(const std::string& heading, const std::string& directive) {
    const std::size_t at = heading.find(directive);
    if (at == std::string::npos) return {};
    std::array<unsigned, 3> sizes{1, 1, 1};
    std::istringstream numbers(heading.substr(at + directive.size()));
    for (unsigned& size : sizes) {
        char separator = 0;
        if (!(numbers >> size >> separator) || separator != ',') break;
    }
    return sizes;
}

// A floating-point value is written as 0f or 0d, and then its bits.
std::uint64_t bits_of(const std::string& value) {
    const char* digits = value.c_str() + std::strspn(value.c_str(), " ={");
    const bool is_float = digits[0] == '0' && (digits[1] == 'f' || digits[1] == 'd');
    return is_float ? std::strtoull(digits + 2, nullptr, 16) : std::strtoull(digits, nullptr, 0);
}

}  // namespace

std::optional<std::vector<Parameter>> parameters(const std::string& text, const std::string& kernel) {
    const std::string list = heading(text, kernel);
    if (list.empty()) return std::nullopt;
    const std::regex declaration(R"(\.param (?:\.align (\d+) )?\.[usbf](\d+)[^,\[]*(?:\[(\d+)\])?)");
    std::vector<Parameter> all;
    std::size_t end = 0;
    for (std::sregex_iterator found(list.begin(), list.end(), declaration), last; found != last; ++found) {
        const std::size_t width = std::stoul((*found)[2]) / 8;
        const std::size_t alignment = (*found)[1].matched ? std::stoul((*found)[1]) : width;
        all.push_back({(end + alignment - 1) / alignment * alignment,
                       width * ((*found)[3].matched ? std::stoul((*found)[3]) : 1)});
        end = all.back().offset + all.back().size;
    }
    return all;
}

// Registers and shared memory are the compiler's choice, so they keep their defaults.
Resources resources(const std::string& text, const std::string& kernel) {
    const std::string directives = heading(text, kernel);
    Resources found;
    for (const char* directive : {".maxntid", ".reqntid"}) {
        const auto [x, y, z] = sizes_after(directives, directive);
        found.launch_bound = std::max(found.launch_bound, static_cast<int>(x * y * z));
    }
    found.cluster = sizes_after(directives, ".reqnctapercluster");
    found.needs_cluster = directives.find(".explicitcluster") != std::string::npos;
    return found;
}

std::optional<Variable> variable(const std::string& text, const std::string& name) {
    const std::regex declaration(
        R"(\.(?:global|const) (\.attribute\(\.managed\) )?(?:\.align \d+ )?\.[usbf](\d+) ([\w$]+)(?:\[(\d+)\])?)");
    for (std::sregex_iterator found(text.begin(), text.end(), declaration), last; found != last; ++found) {
        if ((*found)[3] != name) continue;
        const std::size_t width = std::min<std::size_t>(std::stoul((*found)[2]) / 8, sizeof(std::uint64_t));
        Variable made{width * ((*found)[4].matched ? std::stoul((*found)[4]) : 1), (*found)[1].matched};
        const auto rest = found->suffix().first;
        for (const std::string& value : split(std::string(rest, std::find(rest, text.end(), ';')), ',')) {
            const std::uint64_t bits = bits_of(value);
            made.initial_bytes.append(reinterpret_cast<const char*>(&bits), width);
        }
        made.initial_bytes.resize(std::min(made.initial_bytes.size(), made.size));
        return made;
    }
    return std::nullopt;
}

}  // namespace sim::ptx
