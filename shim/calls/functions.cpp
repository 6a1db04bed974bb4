#include "calls/functions.hpp"

#include <algorithm>
#include <array>

namespace cudiag::shim {
namespace {

struct ExportRow {
    std::uint16_t function;
    std::uint16_t version;
};

constexpr char names[] =
#include "names.inc"
    ;

constexpr Function functions[] = {
#include "functions.inc"
};

constexpr ExportRow exports[] = {
#include "exports.inc"
};

constexpr std::array<char, 24> versions[] = {
#include "versions.inc"
};

}  // namespace

const char* Function::name() const { return &names[name_offset]; }

bool Function::has_per_thread_suffix() const {
    const std::string_view text = name();
    return text.ends_with("_ptsz") || text.ends_with("_ptds");
}

std::string_view Function::family() const {
    const std::string_view text = name();
    return {text.data(), std::min(text.find('_', 2), text.size())};
}

const Function* find_function(std::string_view name) {
    const auto name_of = [](const Function& function) { return std::string_view(function.name()); };
    const Function* found = std::ranges::lower_bound(functions, name, {}, name_of);
    return found != std::end(functions) && name == found->name() ? found : nullptr;
}

Export export_at(std::size_t binding) {
    const ExportRow row = exports[binding];
    return {functions[row.function], row.version != 0 ? versions[row.version].data() : nullptr};
}

}  // namespace cudiag::shim
