#include "sources/dump/tables.hpp"

namespace cudiag::dump {
namespace {

constexpr std::size_t most_tables = 1 << 18;  // of one kind; a GPU holds about 10,000 warps
constexpr std::uint64_t most_entries = 4096, lanes = 32, most_calls = 32;

}  // namespace

Tables::Tables(const BinaryFile& file) : elf_(file, 0, file.size()) {
    for (const Kind kind : {Kind::image, Kind::devices, Kind::contexts, Kind::multiprocessors, Kind::grids,
                            Kind::blocks, Kind::warps, Kind::threads, Kind::modules})
        sections_[kind];
    elf_.for_each_section([&](std::uint32_t index, const Elf64_Shdr& section) {
        const auto kept = sections_.find(static_cast<Kind>(section.sh_type));
        if (kept == sections_.end()) return;
        if (kept->second.size() == most_tables) throw UserError("it has more warps than cudiag reads (262,144)");
        kept->second.emplace_hint(kept->second.end(), index, section);
    });
    if (all(Kind::devices).empty()) throw UserError("it is damaged or unfinished: it lists no GPU");
}

const Elf64_Shdr& Tables::owner(const Elf64_Shdr& table, Kind kind) const {
    const auto found = all(kind).find(table.sh_link);
    if (found == all(kind).end()) throw UserError("it is damaged: a table belongs to nothing");
    return found->second;
}

void Tables::for_each_warp(const std::function<void(const LiveWarp&)>& visit) const {
    for (const auto& [index, threads] : all(Kind::threads)) {
        const Elf64_Shdr& warps = owner(threads, Kind::warps);
        const Elf64_Shdr& blocks = owner(warps, Kind::blocks);
        const LiveWarp warp{owner(blocks, Kind::multiprocessors).sh_info, elf_.entry<Block>(blocks, warps.sh_info),
                            elf_.entry<Warp>(warps, threads.sh_info), index, elf_.entries<Thread>(threads, 0, lanes)};
        if (!warp.threads.empty()) visit(warp);
    }
}

std::optional<std::pair<std::uint32_t, Multiprocessor>> Tables::faulted_multiprocessor() const {
    for (const auto& [index, table] : all(Kind::multiprocessors)) {
        for (const Multiprocessor& one : elf_.entries<Multiprocessor>(table, 0, most_entries)) {
            if (one.exception != 0) return std::pair(table.sh_info, one);
        }
    }
    return std::nullopt;
}

Device Tables::device(std::uint32_t index) const {
    return elf_.entry<Device>(all(Kind::devices).begin()->second, index);
}

std::string Tables::name_of(const Device& device) const {
    constexpr std::uint64_t longest_name = 128;
    const auto text_in = [&](Elf64_Shdr strings, std::uint64_t offset) {
        strings.sh_entsize = 1;
        const std::vector<char> letters = elf_.entries<char>(strings, offset, longest_name);
        return text_at({letters.data(), letters.size()}, 0);
    };
    std::string name;
    elf_.for_each_section([&](std::uint32_t, const Elf64_Shdr& section) {
        if (section.sh_type == SHT_STRTAB && text_in(elf_.table_of_names(), section.sh_name) == ".strtab")
            name = text_in(section, device.name);
    });
    return name;
}

std::optional<Grid> Tables::grid(std::uint32_t device, std::uint64_t id) const {
    for (const auto& [index, table] : all(Kind::grids)) {
        if (table.sh_info != device) continue;
        const std::vector<Grid> grids = elf_.entries<Grid>(table, 0, most_entries);
        if (const auto found = std::ranges::find(grids, id, &Grid::id); found != grids.end()) return *found;
    }
    return std::nullopt;
}

std::vector<Call> Tables::calls(const LiveWarp& warp, std::uint32_t thread) const {
    std::vector<Call> calls;
    elf_.for_each_section([&](std::uint32_t, const Elf64_Shdr& section) {
        if (static_cast<Kind>(section.sh_type) == Kind::calls && section.sh_link == warp.table &&
            section.sh_info == thread)
            calls = elf_.entries<Call>(section, 0, most_calls);
    });
    std::ranges::stable_sort(calls, {}, &Call::level);
    return calls;
}

// Two GPUs may have different code at one address.
bool Tables::may_be_on(std::uint32_t device, const Elf64_Shdr& image) const {
    const auto modules = all(Kind::modules).find(image.sh_link);
    return modules == all(Kind::modules).end() || owner(modules->second, Kind::contexts).sh_info == device;
}

Instruction Tables::instruction(std::uint32_t device, std::uint64_t address) {
    for (const auto& [index, section] : all(Kind::image)) {
        try {
            if (!may_be_on(device, section)) continue;
            const ElfPart image = elf_.within(section);
            if (!Cubin::holds(image, address)) continue;
            if (!last_cubin_ || last_cubin_->first != index) last_cubin_.emplace(index, Cubin(image));
            return last_cubin_->second.at(address);
        } catch (const UserError&) {
            continue;  // the exception and the thread are worth knowing without the code
        }
    }
    return {};
}

}  // namespace cudiag::dump
