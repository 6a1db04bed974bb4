#include "driver/dump_contents.hpp"

#include <unistd.h>

#include "driver/elf_writer.hpp"
#include "driver/limits.hpp"
#include "driver/loaded_code.hpp"

namespace sim {
namespace {

using U32 = std::uint32_t;
using U64 = std::uint64_t;
using Triple = std::array<U32, 3>;

enum SectionType : U32 {
    registers = SHT_LOUSER + 5,
    relocated_image = SHT_LOUSER + 7,
    backtrace,
    device_table,
    context_table,
    sm_table,
    grid_table,
    block_table,
    warp_table,
    lane_table,
    module_table,
    predicates,
    uniform_registers = SHT_LOUSER + 19,
    uniform_predicates,
};

constexpr U32 lanes = 32, warps_per_sm = 64, register_count = 32, uniform_count = 63, predicate_count = 8;
constexpr U64 context_id = 0x5000, first_code = 0x7e00'0000'0000, code_spacing = 0x1000'0000;
constexpr U64 drivers_code = first_code - code_spacing;  // in no module

// The members, and then zeros for those that the simulated driver's release has added.
std::string row(std::size_t size, const auto&... members) {
    std::string bytes = (bytes_of(members) + ...);
    bytes.resize(size);
    return bytes;
}

// From pairs of the first CUDA version and the size, in rising order.
std::size_t size_by_release(std::initializer_list<std::pair<int, std::size_t>> sizes) {
    std::size_t found = 0;
    for (const auto& [since, size] : sizes) found = driver_version() >= since ? size : found;
    return found;
}

struct WarpState {
    Triple block{};
    U32 first_thread = 0;
    U64 address = 0;
    std::optional<U64> error_address;
    U32 exception = 0;
    std::vector<U64> return_addresses;
};

class DumpWriter {
public:
    DumpWriter(const std::vector<RunningGrid>& grids, Exception exception)
        : grids_(grids), device_(*grids.back().function->module->context->device), exception_(exception) {
        for (const RunningGrid& grid : grids)
            code_.try_emplace(grid.function->module, *grid.function->module, first_code + code_.size() * code_spacing);
    }

    DumpContents write() {
        const U32 devices = add_devices();
        for (const Device& device : machine().devices) {
            if (&device == &device_) continue;
            const std::string suffix = ".dev" + std::to_string(device.ordinal);
            add_table(".cudbg.smtbl" + suffix, sm_table, devices, device.ordinal, sm_rows());
        }
        add_modules(devices);
        add_grids(devices);
        const WarpState faulted = faulted_warp();
        const U64 error_address = faulted.error_address.value_or(faulted.address);
        // A healthy warp of each grid comes first, the faulted one's too.
        const std::size_t faulted_sm = grids_.size();
        std::vector<std::string> rows = sm_rows();
        rows.at(faulted_sm) = row(rows[0].size(), static_cast<U32>(faulted_sm), U32{0}, exception_.number,
                                  U32{faulted.error_address.has_value()}, error_address);
        const U32 sms = add_table(".cudbg.smtbl" + suffix_, sm_table, devices, device_.ordinal, rows);
        for (std::size_t sm = 0; sm < grids_.size(); ++sm) {
            const RunningGrid& grid = grids_[sm];
            if (sm + 1 < grids_.size() || faulted.block != Triple{}) add_warp(sms, sm, sm, {.address = entry_of(grid)});
        }
        const bool has_ended = has_quirk("warps-end-early") && exception_.number != assertion.number;
        if (!has_ended) add_warp(sms, faulted_sm, grids_.size() - 1, faulted);
        return {elf_.finish(ET_CORE, 0), error_address, faulted_sm};
    }

private:
    const LoadedCode& code_of(const RunningGrid& grid) const { return code_.at(grid.function->module); }
    U64 entry_of(const RunningGrid& grid) const { return code_of(grid).entry_of(grid.function->name); }
    static U64 handle_of(const void* object) { return reinterpret_cast<U64>(object); }

    U32 add_table(const std::string& name, SectionType type, U32 link, auto info,
                  const std::vector<std::string>& rows) {
        std::string contents;
        for (const std::string& one : rows) contents += one;
        return elf_.add(
            name,
            {.sh_type = type, .sh_link = link, .sh_info = static_cast<U32>(info), .sh_entsize = rows.at(0).size()},
            contents);
    }

    void add_zeros(const std::string& name, SectionType type, U32 link, U32 info, std::size_t count) {
        add_table(name, type, link, info, std::vector(count, bytes_of(U32{0})));
    }

    U32 add_devices() {
        std::vector<std::string> rows;
        for (const Device& device : machine().devices) {
            const auto arch = static_cast<U32>(device.gpu.arch), ordinal = static_cast<U32>(device.ordinal);
            rows.push_back(row(size_by_release({{0, 80}, {12090, 88}}), U64{elf_.add_string(device.gpu.name())},
                               U64{elf_.add_string("simulated")}, U64{elf_.add_string("sm_" + std::to_string(arch))},
                               ordinal, ordinal, U32{0}, U32{limits::multiprocessors}, warps_per_sm, lanes, U32{255},
                               predicate_count, arch / 10, arch % 10, U32{instruction_size}, U32{0}, uniform_count,
                               predicate_count));
        }
        return add_table(".cudbg.devtbl", device_table, 0, 0, rows);
    }

    static std::vector<std::string> sm_rows() {
        std::vector<std::string> rows;
        rows.reserve(limits::multiprocessors);
        for (U32 sm = 0; sm < limits::multiprocessors; ++sm)
            rows.push_back(row(size_by_release({{0, 8}, {12050, 24}, {12070, 40}, {13000, 48}}), sm));
        return rows;
    }

    void add_modules(U32 devices) {
        const U32 contexts = add_table(".cudbg.ctxtbl" + suffix_, context_table, devices, device_.ordinal,
                                       {row(40, context_id, U64{0}, U64{0}, U64{0}, device_.ordinal, getpid())});
        std::vector<std::string> rows;
        rows.reserve(code_.size());
        for (const auto& [module, code] : code_) rows.push_back(bytes_of(handle_of(module)));
        const U32 modules = add_table(".cudbg.modtbl" + suffix_ + ".ctx0", module_table, contexts, 0, rows);
        U32 index = 0;
        for (const auto& [module, code] : code_) {
            elf_.add(".cudbg.relfimg" + suffix_ + ".ctx0",
                     {.sh_type = relocated_image, .sh_link = modules, .sh_info = index++}, code.bytes());
        }
    }

    void add_grids(U32 devices) {
        constexpr U32 of_application = 2, from_host = 0, active = 2;
        std::vector<std::string> rows;
        rows.reserve(grids_.size());
        for (const RunningGrid& grid : grids_) {
            rows.push_back(row(size_by_release({{0, 104}, {12000, 120}, {12070, 136}}), U64{rows.size() + 1},
                               context_id, handle_of(grid.function), entry_of(grid), handle_of(grid.function->module),
                               U64{0}, U64{0}, of_application, from_host, active, register_count, grid.blocks,
                               grid.threads, U32{0}, getpid()));
        }
        add_table(".cudbg.gridtbl" + suffix_, grid_table, devices, device_.ordinal, rows);
    }

    WarpState faulted_warp() const {
        const RunningGrid& grid = grids_.back();
        const bool is_assertion = exception_.number == assertion.number;
        const LoadedCode::Place place = is_assertion ? code_of(grid).call_of_driver_in(grid.function->name)
                                                     : code_of(grid).global_access_in(grid.function->name);
        WarpState warp{.block = {grid.blocks[0] - 1, grid.blocks[1] - 1, grid.blocks[2] - 1},
                       .first_thread = (grid.threads[0] * grid.threads[1] * grid.threads[2] - 1) / lanes * lanes,
                       .address = is_assertion ? drivers_code : place.address + instruction_size,
                       .exception = exception_.number};
        if (is_assertion) {
            warp.return_addresses.push_back(place.address + instruction_size);
        } else {
            warp.error_address = place.address;
        }
        if (place.return_address) warp.return_addresses.push_back(*place.return_address);
        return warp;
    }

    // All its lanes show the exception, since most are only precise to a warp.
    void add_warp(U32 sms, std::size_t sm, std::size_t grid, const WarpState& warp) {
        const Triple& size = grids_[grid].threads;
        const U32 count = std::min(size[0] * size[1] * size[2] - warp.first_thread, lanes),
                  mask = ~0U >> (lanes - count);
        std::string suffix = suffix_ + ".sm" + std::to_string(sm);
        const U32 blocks =
            add_table(".cudbg.ctatbl" + suffix, block_table, sms, sm,
                      {row(size_by_release({{0, 24}, {12000, 40}, {12070, 56}}), U64{grid + 1}, warp.block)});
        suffix += ".cta0";
        const U32 warps = add_table(".cudbg.wptbl" + suffix, warp_table, blocks, 0,
                                    {row(size_by_release({{0, 32}, {12000, 40}, {12080, 48}, {12090, 64}, {13010, 80}}),
                                         warp.error_address.value_or(0), U32{0}, mask, mask, U32{0},
                                         U32{warp.error_address.has_value()}, U32{0}, register_count)});
        suffix += ".wp0";
        add_zeros(".cudbg.uregs" + suffix, uniform_registers, warps, 0, uniform_count);
        add_zeros(".cudbg.upred" + suffix, uniform_predicates, warps, 0, predicate_count);
        std::vector<std::string> rows;
        for (U32 lane = 0; lane < count; ++lane) {
            const U32 thread = warp.first_thread + lane;
            rows.push_back(
                row(size_by_release({{0, 48}, {12090, 56}}), warp.address, warp.address - entry_of(grids_[grid]), lane,
                    Triple{thread % size[0], thread / size[0] % size[1], thread / size[0] / size[1]}, warp.exception,
                    static_cast<U32>(warp.return_addresses.size()), U32{warp.address == drivers_code}));
        }
        const U32 table = add_table(".cudbg.lntbl" + suffix, lane_table, warps, 0, rows);
        for (U32 lane = 0; lane < count; ++lane)
            add_lane(suffix + ".ln" + std::to_string(lane), table, lane, warp, entry_of(grids_[grid]));
    }

    void add_lane(const std::string& suffix, U32 table, U32 lane, const WarpState& warp, U64 entry) {
        add_zeros(".cudbg.regs" + suffix, registers, table, lane, register_count);
        add_zeros(".cudbg.pred" + suffix, predicates, table, lane, predicate_count);
        std::vector<std::string> calls;
        calls.reserve(warp.return_addresses.size());
        for (const U64 address : warp.return_addresses)
            calls.push_back(row(24, address - entry, address, static_cast<U32>(calls.size())));
        if (!calls.empty()) add_table(".cudbg.bt" + suffix, backtrace, table, lane, calls);
    }

    const std::vector<RunningGrid>& grids_;
    const Device& device_;
    Exception exception_;
    std::string suffix_ = ".dev" + std::to_string(device_.ordinal);
    std::map<const Module*, LoadedCode> code_;
    ElfWriter elf_;
};

}  // namespace

DumpContents dump_of(const std::vector<RunningGrid>& grids, Exception exception) {
    return DumpWriter(grids, exception).write();
}

}  // namespace sim
