#include "arguments/matrix_layouts.hpp"

#include <mutex>

#include "cudiag/hash.hpp"

namespace cudiag::shim {
namespace {

struct Entry {
    Word descriptor = 0;
    record::MatrixLayout layout{};
};

// The descriptors that share a hash, the newest first.
struct Row {
    SpinLock lock;
    std::array<Entry, 8> entries;

    Entry* find(Word descriptor) { return std::ranges::find(entries, descriptor, &Entry::descriptor); }
};

constinit std::array<Row, 64> rows;

Row& row_of(Word descriptor) { return rows[mix(1, descriptor) % rows.size()]; }

template <typename Use>
void use_entry(Word descriptor, Use use) {
    Row& row = row_of(descriptor);
    const std::lock_guard guard(row.lock);
    if (Entry* entry = row.find(descriptor); entry != row.entries.end()) use(*entry);
}

// cublasLtMatrixLayoutAttribute_t
enum Attribute : std::uint8_t { type, order, row_count, column_count, leading, batches, stride, batch_mode = 8 };

}  // namespace

// (result, type, rows, columns, leading), or for one in the program's own memory (descriptor, its size, type, ...)
void on_make_matrix_layout(Call& call) {
    if (!call.forward()) return;
    const bool is_programs = call.function().family().ends_with("Init");
    const std::size_t first = is_programs ? 2 : 1;
    const Word descriptor = is_programs ? call.argument(0) : *call.argument<Word*>(0);
    Row& row = row_of(descriptor);
    const std::lock_guard guard(row.lock);
    Entry* given_up = row.find(descriptor);
    if (given_up == row.entries.end()) given_up = std::min(row.find(0), &row.entries.back());
    std::shift_right(row.entries.data(), given_up + 1, 1);
    row.entries[0] = {descriptor,
                      {.rows = call.argument(first + 1),
                       .columns = call.argument(first + 2),
                       .leading = call.argument<std::int64_t>(first + 3),
                       .type = call.argument<std::int32_t>(first),
                       .batches = 1}};
}

// (descriptor, attribute, value, its size)
void on_set_matrix_layout(Call& call) {
    if (!call.forward()) return;
    use_entry(call.argument(0), [&](Entry& entry) {
        const auto set = [&]<typename Member>(Member& member) {
            if (call.argument(3) == sizeof member) {
                member = read_as<Member>(call.argument<const void*>(2));
            } else {
                entry = {};
            }
        };
        record::MatrixLayout& layout = entry.layout;
        switch (call.argument<int>(1)) {
            case type: set(layout.type); break;
            case order: set(layout.order); break;
            case row_count: set(layout.rows); break;
            case column_count: set(layout.columns); break;
            case leading: set(layout.leading); break;
            case batches: set(layout.batches); break;
            case stride: set(layout.stride); break;
            case batch_mode: set(layout.holds_pointers); break;
            default: entry = {};  // it may change what the others mean, as planes of complex numbers do
        }
    });
}

void on_destroy_matrix_layout(Call& call) {
    use_entry(call.argument(0), [](Entry& entry) { entry = {}; });
    call.forward();
}

record::MatrixLayout layout_of(Word descriptor) {
    record::MatrixLayout layout{};
    use_entry(descriptor, [&](const Entry& entry) { layout = entry.layout; });
    return layout;
}

}  // namespace cudiag::shim
