// dump_fuzzer ROUNDS SEED FILE...: explains damaged copies of each GPU core dump, and prints how many of them were
// accepted. Any failure but a UserError ends it; the sanitizers do the rest.
#include <iostream>

#include "damage.hpp"
#include "show.hpp"
#include "sources/dump/elf_part.hpp"
#include "sources/dump/evidence.hpp"
#include "tests/tools/memory_file.hpp"

namespace cudiag {
namespace {

class Mutator {
public:
    Mutator(const BinaryFile& file, unsigned seed) : whole_(file.read_up_to(0, file.size())), damage_(seed) {
        note_parts(ElfPart(file, 0, file.size()), 0);
    }

    std::string next() {
        constexpr std::array<std::uint64_t, 9> edges{0,         1,          0x7f,      0x90,          0xffff,
                                                     INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX - 7};
        return damage_.done_to(whole_, edges, 20, [&](std::size_t width) {
            const auto [start, size] = parts_[damage_.below(parts_.size())];
            return start + damage_.below(size) / width * width;
        });
    }

private:
    // Damage to registers and instructions changes nothing that is read, so it goes to headers and tables.
    void note_parts(const ElfPart& elf, std::uint64_t start) {
        const std::string names = elf.contents(elf.table_of_names());
        Elf64_Ehdr header{};
        std::memcpy(&header, &whole_[start], sizeof header);
        parts_.emplace_back(start, sizeof header);
        elf.for_each_section([&](std::uint32_t index, const Elf64_Shdr& section) {
            const std::string name = text_at(names, section.sh_name);
            if (contains(name, "relfimg")) note_parts(elf.within(section), start + section.sh_offset);
            if (!contains_any(name, {"tbl", "tab", ".debug_line", ".debug_str", "relfimg"}) &&
                !(contains(name, ".bt.") && name.ends_with(".ln0")))
                return;
            parts_.emplace_back(start + header.e_shoff + index * sizeof section, sizeof section);
            constexpr std::size_t weight_of_lines = 8;
            if (section.sh_size != 0) {
                parts_.insert(parts_.end(), name == ".debug_line" ? weight_of_lines : 1,
                              {start + section.sh_offset, section.sh_size});
            }
        });
    }

    std::string whole_;
    std::vector<std::pair<std::size_t, std::size_t>> parts_;
    Damage damage_;
};

bool is_accepted(const std::string& bytes) {
    const MemoryFile file(bytes);
    Evidence evidence;
    try {
        add_dump(read_dump(file.path(), "/"), evidence);
    } catch (const UserError&) {
        return false;
    }
    report_from_json(show_in_every_format(evidence));
    return true;
}

}  // namespace
}  // namespace cudiag

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): an exception is a finding
    if (count < 4) return 2;
    for (const char* path : std::span(arguments + 3, arguments + count)) {
        cudiag::Mutator mutator(cudiag::BinaryFile(path), static_cast<unsigned>(std::stoul(arguments[2])));
        int accepted = 0;
        for (int round = std::stoi(arguments[1]); round > 0; --round)
            accepted += static_cast<int>(cudiag::is_accepted(mutator.next()));
        std::cout << accepted << '\n';
    }
}
