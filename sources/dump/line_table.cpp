#include "sources/dump/line_table.hpp"

#include <dwarf.h>

#include <climits>
#include <optional>

#include "sources/dump/elf_part.hpp"

namespace cudiag {
namespace {

constexpr std::uint8_t inlined_call = 0x90, set_function_name = 0x91;  // NVIDIA's extended opcodes
constexpr std::size_t most_rows = 1 << 21, most_names = 1 << 18, longest_chain = 128;

// Beyond its end it gives zeros.
class Cursor {
public:
    explicit Cursor(std::string_view bytes) : rest_(bytes) {}

    std::string_view rest() const { return rest_; }

    std::string_view take(std::uint64_t size) {
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    std::uint64_t fixed(std::size_t size) {
        std::uint64_t value = 0;
        take(size).copy(reinterpret_cast<char*>(&value), sizeof value);
        return value;
    }

    std::string_view text() {
        const std::string_view taken = take(rest_.find('\0'));
        take(1);
        return taken;
    }

    // A signed one comes as its two's complement.
    std::uint64_t leb128(bool is_signed = false) {
        std::uint64_t value = 0, byte = 0x80;
        unsigned shift = 0;
        for (; (byte & 0x80) != 0 && shift < 64; shift += 7) {
            byte = fixed(1);
            value |= (byte & 0x7f) << shift;
        }
        return is_signed && (byte & 0x40) != 0 && shift < 64 ? value | ~std::uint64_t{0} << shift : value;
    }

private:
    std::string_view rest_;
};

struct File {
    std::string_view folder, name;
    std::uint64_t size;
};

struct TableHeader {
    std::uint64_t instruction_size, line_base, line_range, opcode_base;
    std::string_view operand_counts;
    std::vector<File> files;
    std::uint64_t first_string;
};

// Leaves `unit` at its program. ptxas writes DWARF 2; 5 has another header.
std::optional<TableHeader> read_header(Cursor& unit) {
    const std::uint64_t version = unit.fixed(2);
    Cursor bytes(unit.take(unit.fixed(4)));
    TableHeader header{.instruction_size = bytes.fixed(1)};
    bytes.take(version == 4 ? 2 : 1);
    header.line_base = static_cast<std::uint64_t>(std::int64_t{static_cast<std::int8_t>(bytes.fixed(1))});
    header.line_range = bytes.fixed(1);
    header.opcode_base = bytes.fixed(1);
    if (version < 2 || version > 4 || header.line_range == 0 || header.opcode_base == 0) return std::nullopt;
    header.operand_counts = bytes.take(header.opcode_base - 1);
    std::vector<std::string_view> folders{""};
    for (auto name = bytes.text(); !name.empty() && folders.size() < most_names; name = bytes.text())
        folders.push_back(name);
    for (auto name = bytes.text(); !name.empty() && header.files.size() < most_names; name = bytes.text()) {
        const std::uint64_t folder = bytes.leb128();
        bytes.leb128();  // its time, which a checkout changes
        header.files.push_back({folder < folders.size() ? folders[folder] : "", name, bytes.leb128()});
    }
    header.first_string = bytes.fixed(4);
    return header;
}

struct Row {
    std::uint64_t address = 0, file = 1, line = 1;
    std::uint64_t caller = 0;  // a row of the same sequence, from 1
    std::uint64_t function = 0;
};

// DWARF's state machine, for one unit.
class LineProgram {
public:
    LineProgram(const LineTable& table, const TableHeader& header, Cursor code)
        : table_(table), header_(header), code_(code) {}

    std::vector<SourceLine> run_to(std::uint64_t address) {
        while (!code_.rest().empty() && rows_.size() < most_rows) {
            const Step step = next();
            if (step == Step::no_row) continue;
            if (!rows_.empty() && rows_.back().address <= address && address < state_.address) return last_chain();
            rows_.push_back(state_);
            if (step == Step::row) continue;
            rows_.clear();
            state_ = {};
        }
        return {};
    }

private:
    enum class Step : std::uint8_t { no_row, row, last_row };

    Step next() {
        const std::uint64_t opcode = code_.fixed(1);
        if (opcode >= header_.opcode_base) {
            advance_by_special(opcode);
            state_.line += header_.line_base + (opcode - header_.opcode_base) % header_.line_range;
            return Step::row;
        }
        switch (opcode) {
            case 0: return extended(Cursor(code_.take(code_.leb128())));
            case DW_LNS_copy: return Step::row;
            case DW_LNS_advance_pc: state_.address += code_.leb128() * header_.instruction_size; break;
            case DW_LNS_advance_line: state_.line += code_.leb128(true); break;
            case DW_LNS_set_file: state_.file = code_.leb128(); break;
            case DW_LNS_const_add_pc: advance_by_special(UINT8_MAX); break;
            case DW_LNS_fixed_advance_pc: state_.address += code_.fixed(2); break;
            default: skip_operands(opcode);
        }
        return Step::no_row;
    }

    void advance_by_special(std::uint64_t opcode) {
        state_.address += (opcode - header_.opcode_base) / header_.line_range * header_.instruction_size;
    }

    void skip_operands(std::uint64_t opcode) {
        Cursor counts(header_.operand_counts);
        counts.take(opcode - 1);
        for (std::uint64_t left = counts.fixed(1); left > 0; --left) code_.leb128();
    }

    Step extended(Cursor operation) {
        const std::uint64_t opcode = operation.fixed(1);
        if (opcode == DW_LNE_set_address) {
            const auto offset = static_cast<std::uint64_t>(operation.rest().data() - table_.program.data());
            state_.address = table_.relocated(offset, operation.fixed(sizeof state_.address));
        }
        if (opcode == inlined_call) state_.caller = operation.leb128();
        if (opcode == inlined_call || opcode == set_function_name) state_.function = operation.leb128();
        return opcode == DW_LNE_end_sequence ? Step::last_row : Step::no_row;
    }

    std::vector<SourceLine> last_chain() const {
        std::vector<SourceLine> chain;
        for (std::uint64_t number = rows_.size(); number != 0 && chain.size() < longest_chain;) {
            const Row& row = rows_[number - 1];
            if (row.file - 1 >= header_.files.size() || row.line > INT_MAX || row.caller >= number) return {};
            const File& file = header_.files[row.file - 1];
            chain.push_back({(fs::path(text_at(file.folder, 0)) / text_at(file.name, 0)).string(), file.size,
                             static_cast<int>(row.line),
                             row.caller != 0 ? text_at(table_.strings, header_.first_string + row.function) : ""});
            number = row.caller;
        }
        return chain;
    }

    const LineTable& table_;
    const TableHeader& header_;
    Cursor code_;
    Row state_;
    std::vector<Row> rows_;  // of the current sequence
};

}  // namespace

std::vector<SourceLine> lines_at(const LineTable& table, std::uint64_t address) {
    for (Cursor units(table.program); !units.rest().empty();) {
        Cursor unit(units.take(units.fixed(4)));
        const std::optional<TableHeader> header = read_header(unit);
        if (!header) continue;
        if (auto chain = LineProgram(table, *header, unit).run_to(address); !chain.empty()) return chain;
    }
    return {};
}

}  // namespace cudiag
