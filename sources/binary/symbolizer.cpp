#include "sources/binary/symbolizer.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/format.h>

#include <ranges>

#include "names/symbols.hpp"
#include "sources/binary/symbol_index.hpp"
#include "support/system/files.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

const char* text_attribute(Dwarf_Die* die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

Dwarf_Word number_attribute(Dwarf_Die* die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return value;
}

std::string readable(const char* symbol) {
    const std::string name = symbol != nullptr ? symbol : "";
    return qualified_name(demangle(name.substr(0, name.find('.'))));  // GCC names its clones f.constprop.0
}

std::string function_name(Dwarf_Die* die) {
    const char* linked = text_attribute(die, DW_AT_linkage_name);
    return readable(linked != nullptr ? linked : text_attribute(die, DW_AT_name));
}

std::string source_path(Dwarf_Die* unit, const char* file) {
    if (file == nullptr) return "";
    const char* folder = text_attribute(unit, DW_AT_comp_dir);
    return (fs::path(folder != nullptr ? folder : "") / file).lexically_normal();
}

enum class Search : std::uint8_t { namespaces, everywhere };

bool collect_functions(Dwarf_Die* parent, Dwarf_Addr address, Search search, std::vector<Dwarf_Die>& functions) {
    Dwarf_Die die;
    for (int more = dwarf_child(parent, &die); more == 0; more = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        const bool holds_it = dwarf_haspc(&die, address) == 1;
        if (holds_it && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)) functions.push_back(die);
        const bool may_enclose =
            search == Search::everywhere ? tag != DW_TAG_enumeration_type : tag == DW_TAG_namespace;
        if (!holds_it && !(may_enclose && functions.empty())) continue;
        if (collect_functions(&die, address, search, functions) || holds_it) return true;
    }
    return false;
}

// The functions that hold `address`, outermost first. dwarf_getscopes() stops at an inlined one's definition.
std::vector<Dwarf_Die> functions_at(Dwarf_Die* unit, Dwarf_Addr address) {
    std::vector<Dwarf_Die> functions;
    // A lambda's code is described inside a function that does not hold it, and looking into each takes long.
    if (!collect_functions(unit, address, Search::namespaces, functions))
        collect_functions(unit, address, Search::everywhere, functions);
    return functions;
}

int find_debug_file(Dwfl_Module* module, void** user_data, const char* name, Dwarf_Addr base, const char* file,
                    const char* link, GElf_Word checksum, char** found) {
    // glibc is on every stack and tells nothing, and its separate debug file takes longer to unpack than all else.
    if (file_name(name) == "libc.so.6") return -1;
    // The whole search ends by loading a network client, so it is only for a binary that names its debug file.
    const auto search = link != nullptr ? dwfl_standard_find_debuginfo : dwfl_build_id_find_debuginfo;
    return search(module, user_data, name, base, file, link, checksum, found);
}

}  // namespace

class Symbolizer::Binary {
public:
    explicit Binary(std::string path) : path_(std::move(path)) {
        static const Dwfl_Callbacks callbacks{dwfl_build_id_find_elf, find_debug_file, dwfl_offline_section_address,
                                              nullptr};
        session_.reset(dwfl_begin(&callbacks));
        if (session_ == nullptr || !is_file(path_)) return;
        module_ = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), -1, 0, true);
        dwfl_report_end(session_.get(), nullptr, nullptr);
        if (module_ != nullptr) index_symbols();
    }

    const std::vector<Frame>& frames_at(std::uint64_t address) {
        std::vector<Frame>& frames = known_[address];
        if (frames.empty() && module_ != nullptr) frames = frames_from_dwarf(address);
        if (frames.empty()) frames.push_back({.binary = path_, .offset = fmt::format("{:#x}", address)});
        if (frames.back().function.empty()) frames.back().function = readable(symbols_.name_at(address));
        return frames;
    }

    std::vector<DeclaredParameter> parameters_at(std::uint64_t address, std::size_t frame) {
        Dwarf_Addr bias = 0;
        std::vector<Dwarf_Die> functions;
        if (Dwarf_Die* unit = module_ != nullptr ? unit_at(address, bias) : nullptr)
            functions = functions_at(unit, address - bias);
        if (frame >= functions.size()) return {};
        return parameters_of(&functions[functions.size() - 1 - frame]);
    }

    Variable variable_at(std::uint64_t address) {
        GElf_Off offset = 0;
        GElf_Sym symbol;
        const char* name = dwfl_module_addrinfo(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
        if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || offset >= symbol.st_size) return {};
        return {name, symbol.st_size - offset};
    }

private:
    // libdw searches symbols one by one, and PyTorch has several hundred thousand.
    void index_symbols() {
        for (int index = 1, count = dwfl_module_getsymtab(module_); index < count; ++index) {
            GElf_Sym symbol;
            GElf_Addr address = 0;
            const char* name = dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
            if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
                symbols_.add({address, symbol.st_size, name});
        }
    }

    Dwarf_Die* unit_at(std::uint64_t address, Dwarf_Addr& bias) {
        Dwarf_Die* unit = dwfl_module_addrdie(module_, address, &bias);
        if (unit != nullptr && dwarf_haspc(unit, address - bias) == 1) return unit;
        // clang writes no table of address ranges.
        for (unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;) {
            if (dwarf_haspc(unit, address - bias) == 1) break;
        }
        return unit;
    }

    std::vector<Frame> frames_from_dwarf(std::uint64_t address) {
        Dwarf_Addr bias = 0;
        Dwarf_Die* unit = unit_at(address, bias);
        Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr;
        if (line == nullptr) return {};
        Frame frame{.file = source_path(unit, dwarf_linesrc(line, nullptr, nullptr)), .binary = path_};
        dwarf_lineno(line, &frame.line);

        std::vector<Dwarf_Die> functions = functions_at(unit, address - bias);
        if (functions.empty()) return {frame};
        Dwarf_Files* files = nullptr;
        dwarf_getsrcfiles(unit, &files, nullptr);
        std::vector<Frame> frames;
        for (Dwarf_Die& function : std::views::reverse(functions)) {
            frame.function = function_name(&function);
            frames.push_back(frame);
            frame.file =
                source_path(unit, dwarf_filesrc(files, number_attribute(&function, DW_AT_call_file), nullptr, nullptr));
            frame.line = static_cast<int>(number_attribute(&function, DW_AT_call_line));
        }
        return frames;
    }

    std::string path_;
    std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
    Dwfl_Module* module_ = nullptr;
    SymbolIndex symbols_;
    std::map<std::uint64_t, std::vector<Frame>> known_;
};

Symbolizer::Symbolizer() {
    unsetenv("DEBUGINFOD_URLS");  // libdw would send build ids to these servers
}

Symbolizer::~Symbolizer() = default;

Symbolizer::Binary& Symbolizer::open(const std::string& binary) {
    std::unique_ptr<Binary>& opened = binaries_[binary];
    if (opened == nullptr) opened = std::make_unique<Binary>(binary);
    return *opened;
}

const std::vector<Frame>& Symbolizer::frames_at(const std::string& binary, std::uint64_t address) {
    return open(binary).frames_at(address);
}

std::vector<DeclaredParameter> Symbolizer::parameters_at(const std::string& binary, std::uint64_t address,
                                                         std::size_t frame) {
    return open(binary).parameters_at(address, frame);
}

Symbolizer::Variable Symbolizer::variable_at(const std::string& binary, std::uint64_t address) {
    return open(binary).variable_at(address);
}

}  // namespace cudiag
