// binary_fuzzer ROUNDS SEED FILE...: reads damaged copies of each file as `archs` and `doctor` do, and prints how
// many of them were accepted. Any failure but a UserError ends it; the sanitizers do the rest.
#include <cstring>
#include <iostream>

#include "damage.hpp"
#include "names/archs.hpp"
#include "sources/binary/gpu_images.hpp"
#include "sources/binary/linkage.hpp"
#include "tests/tools/memory_file.hpp"

namespace cudiag {
namespace {

class Mutator {
public:
    Mutator(std::string whole, unsigned seed) : whole_(std::move(whole)), damage_(seed) {
        // Damage to code changes nothing that is read, so most of it goes to the headers.
        for (const std::string_view mark : {"\x50\xed\x55\xba",
                                            "\x7f"
                                            "ELF",
                                            "`\n", ".version"}) {
            for (std::size_t at = whole_.find(mark); at != std::string::npos; at = whole_.find(mark, at + 1))
                headers_.push_back(at);
        }
    }

    std::string next() {
        constexpr std::array<std::uint64_t, 8> edges{0,         1,          0x7f,      0xffff,
                                                     INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX - 7};
        return damage_.done_to(whole_, edges, 10, [&](std::size_t width) { return place() / width * width; });
    }

private:
    std::size_t place() {
        constexpr std::size_t header_size = 128, table_size = 2560;
        switch (damage_.below(4)) {
            case 0: return damage_.below(whole_.size());
            case 1: return damage_.below(std::min(whole_.size(), 2 * table_size));  // the dynamic symbols and versions
            case 2:
                return whole_.size() - 1 - damage_.below(std::min(whole_.size(), table_size));  // the table of sections
            default: return headers_.at(damage_.below(headers_.size())) + damage_.below(header_size);
        }
    }

    std::string whole_;
    std::vector<std::size_t> headers_;
    Damage damage_;
};

bool is_accepted(const std::string& bytes) {
    const MemoryFile file(bytes);
    const std::string path = file.path();
    read_linkage(path);
    imports_of(path);
    exports_of(path);
    try {
        for (const std::string& target : targets_of(read_gpu_images(BinaryFile(path)))) {
            if (!runs_on(target, arch_number(target)) || arch_number(target) <= 0) std::abort();
        }
        return true;
    } catch (const UserError&) {
        return false;
    }
}

}  // namespace
}  // namespace cudiag

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): an exception is a finding
    if (count < 4) return 2;
    for (const char* path : std::span(arguments + 3, arguments + count)) {
        const cudiag::BinaryFile file(path);
        cudiag::Mutator mutator(file.read_up_to(0, file.size()), static_cast<unsigned>(std::stoul(arguments[2])));
        int accepted = 0;
        for (int round = std::stoi(arguments[1]); round > 0; --round)
            accepted += static_cast<int>(cudiag::is_accepted(mutator.next()));
        std::cout << accepted << '\n';
    }
}
