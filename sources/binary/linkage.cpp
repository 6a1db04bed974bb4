#include "sources/binary/linkage.hpp"

#include <map>

#include "sources/binary/binary_file.hpp"

namespace cudiag {
namespace {

// One that cannot be read has no sections.
class DynamicFile {
public:
    explicit DynamicFile(const std::string& path) {
        try {
            elf_ = file_.emplace(path).elf();
            sections_ = sections_of(*file_, elf());
        } catch (const UserError&) {
            elf_.reset();
        }
    }

    Elf* elf() const { return elf_.get(); }

    // The data of the section of this type, and the strings that it points into. Null if there is none.
    Elf_Data* select(std::uint32_t type) {
        const auto is_wanted = [&](const ElfSection& section) { return section.header.sh_type == type; };
        const auto found = std::ranges::find_if(sections_, is_wanted);
        if (found == sections_.end()) return nullptr;
        strings_ = found->header.sh_link;
        return elf_getdata(found->handle, nullptr);
    }

    std::string text(std::uint64_t offset) const {
        const char* found = elf_strptr(elf(), strings_, offset);
        return found != nullptr ? found : "";
    }

private:
    std::optional<BinaryFile> file_;
    BinaryFile::ElfHandle elf_{nullptr, elf_end};
    std::vector<ElfSection> sections_;
    std::size_t strings_ = 0;
};

// By the number of each version that the file needs, the library that must define it.
std::map<unsigned, std::string> libraries_of_versions(DynamicFile& file) {
    constexpr unsigned most_steps = 4096, largest_step = 1 << 16;
    std::map<unsigned, std::string> libraries;
    Elf_Data* data = file.select(SHT_GNU_verneed);
    GElf_Verneed need;
    for (unsigned at = 0, steps = 0; gelf_getverneed(data, static_cast<int>(at), &need) != nullptr;
         at += need.vn_next) {
        GElf_Vernaux version;
        for (unsigned next = at + need.vn_aux % largest_step;
             ++steps < most_steps && gelf_getvernaux(data, static_cast<int>(next), &version) != nullptr;
             next += version.vna_next) {
            libraries[version.vna_other] = file.text(need.vn_file);
            if (version.vna_next == 0 || version.vna_next > largest_step) break;
        }
        if (need.vn_next == 0 || need.vn_next > largest_step || steps >= most_steps) break;
    }
    return libraries;
}

}  // namespace

Linkage read_linkage(const std::string& path) {
    DynamicFile file(path);
    Linkage linkage{.is_loadable = gelf_getclass(file.elf()) == ELFCLASS64};
    Elf_Data* data = file.select(SHT_DYNAMIC);
    GElf_Dyn entry;
    for (int index = 0; gelf_getdyn(data, index, &entry) != nullptr && entry.d_tag != DT_NULL; ++index) {
        if (entry.d_tag == DT_NEEDED) linkage.needed.push_back(file.text(entry.d_un.d_val));
        if (entry.d_tag == DT_RUNPATH) linkage.is_runpath = true;
        if (entry.d_tag == DT_RUNPATH || (entry.d_tag == DT_RPATH && !linkage.is_runpath))
            linkage.search_path = file.text(entry.d_un.d_val);
    }
    return linkage;
}

std::vector<Import> imports_of(const std::string& path) {
    DynamicFile file(path);
    std::vector<Import> imports;
    auto libraries = libraries_of_versions(file);
    Elf_Data* versions = file.select(SHT_GNU_versym);
    Elf_Data* symbols = file.select(SHT_DYNSYM);
    GElf_Sym symbol;
    for (int index = 1; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
        if (symbol.st_shndx != SHN_UNDEF || GELF_ST_BIND(symbol.st_info) == STB_WEAK) continue;
        GElf_Versym version = 0;
        gelf_getversym(versions, index, &version);
        imports.push_back({file.text(symbol.st_name), libraries[version]});
    }
    return imports;
}

std::set<std::string> exports_of(const std::string& path) {
    DynamicFile file(path);
    std::set<std::string> exports;
    Elf_Data* symbols = file.select(SHT_DYNSYM);
    GElf_Sym symbol;
    for (int index = 1; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
        if (symbol.st_shndx != SHN_UNDEF) exports.insert(file.text(symbol.st_name));
    }
    return exports;
}

}  // namespace cudiag
