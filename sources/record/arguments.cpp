#include "sources/record/arguments.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Route = PointerArgument::Route;
using Kind = ScalarType::Kind;

constexpr std::size_t word_size = sizeof(std::uint64_t);

std::uint64_t bits_of(std::string_view bytes) {
    std::uint64_t bits = 0;
    if (!bytes.empty()) std::memcpy(&bits, bytes.data(), std::min(bytes.size(), sizeof bits));
    return bits;
}

// Sizes and counts lie below this range, and most doubles above it.
bool could_be_address(std::uint64_t word) { return word >> 40 != 0 && word >> 48 == 0; }

ScalarArgument scalar_from(std::string name, std::string_view bytes, Kind kind) {
    const std::uint64_t bits = bits_of(bytes);
    if (kind == Kind::boolean) return {std::move(name), bits != 0 ? "true" : "false"};
    if (kind == Kind::real && bytes.size() == sizeof(float))
        return {std::move(name), fmt::to_string(std::bit_cast<float>(static_cast<std::uint32_t>(bits)))};
    if (kind == Kind::real) return {std::move(name), fmt::to_string(std::bit_cast<double>(bits))};
    if (kind == Kind::natural) return {std::move(name), std::to_string(bits), static_cast<std::int64_t>(bits)};
    const std::size_t unused = 64 - 8 * bytes.size();
    const std::int64_t value = static_cast<std::int64_t>(bits << unused) >> unused;
    return {std::move(name), std::to_string(value), value};
}

// Its type is not known, so one that is too large for a count is also shown as the real number that it may be.
ScalarArgument untyped_scalar(std::string_view bytes) {
    constexpr std::int64_t largest_count = 1 << 29;
    ScalarArgument scalar = scalar_from("", bytes, Kind::integer);
    const std::int64_t value = scalar.integer.value_or(0),
                       limit = bytes.size() == word_size ? largest_count << 19 : largest_count;
    if (value > limit || value < -limit)
        scalar = {"", scalar.value + " or " + scalar_from("", bytes, Kind::real).value};
    return scalar;
}

class Parameter {
public:
    Parameter(Launch& launch, std::size_t index, std::string_view bytes, std::size_t size)
        : launch_(launch), name_(fmt::format("argument {}", index + 1)), bytes_(bytes), size_(size) {}

    void read(const DeclaredParameter& declared) {
        for (const Field& field : declared.fields) {
            if (field.is_opaque) read_words(field.offset, field.offset + field.size, Route::word);
            if (field.is_opaque || field.size == 0 || field.size > word_size ||
                field.offset + field.size > bytes_.size())
                continue;
            const std::string_view bytes = bytes_.substr(field.offset, field.size);
            const std::string path =
                declared.name + field.path.substr(declared.name.empty() && !field.path.empty() ? 1 : 0);
            if (field.number) {
                launch_.scalars.push_back(scalar_from(path, bytes, *field.number));
                continue;
            }
            PointerArgument pointer{name_, field.type, bits_of(bytes)};
            pointer.element_bytes = field.element_bytes;
            if (!field.path.empty()) {
                pointer.name = fmt::format("`{}` in {}", path, name_);
                pointer.route = field.is_captured ? Route::capture : Route::member;
            }
            launch_.pointers.push_back(std::move(pointer));
        }
        if (!declared.is_whole || bytes_.size() < size_ || size_ == 0) launch_.unread.push_back(name_);
    }

    void read(std::string_view type) {
        const ScalarType* scalar = scalar_type(type);
        if (size_ == 0 || bytes_.size() < size_) launch_.unread.push_back(name_);
        if (bytes_.empty()) return;
        if (is_pointer_type(type) || type.ends_with('&')) {
            launch_.pointers.push_back({name_, std::string(type), bits_of(bytes_)});
        } else if (scalar != nullptr && scalar->size == bytes_.size()) {
            launch_.scalars.push_back(scalar_from("", bytes_, scalar->kind));
        } else if (!type.empty() || size_ > word_size) {
            read_words(0, size_,
                       type.ends_with('}') && size_ == word_size ? Route::capture : Route::word);  // } ends a lambda
        } else if (could_be_address(bits_of(bytes_))) {
            launch_.pointers.push_back({name_, "", bits_of(bytes_)});
        } else if (!launch_.kernel.mangled.starts_with("_Z") && size_ >= sizeof(int)) {
            // Triton adds null pointers of its own.
            const bool may_be_added = size_ == word_size && bits_of(bytes_) == 0 && !launch_.site.python.empty();
            if (!may_be_added) launch_.scalars.push_back(untyped_scalar(bytes_));
        }
    }

private:
    void read_words(std::size_t begin, std::size_t end, Route route) {
        for (std::size_t offset = begin; offset + word_size <= std::min(end, bytes_.size()); offset += word_size) {
            const std::uint64_t word = bits_of(bytes_.substr(offset));
            if (!could_be_address(word)) continue;
            PointerArgument pointer{fmt::format("the word at byte {} of {}", offset, name_), "", word};
            pointer.route = route;
            launch_.pointers.push_back(std::move(pointer));
        }
    }

    Launch& launch_;
    std::string name_;
    std::string_view bytes_;
    std::size_t size_;
};

}  // namespace

void decode_parameters(const GivenParameters& given, Launch& launch) {
    const std::string signature = demangle(launch.kernel.mangled);
    const TrailingList list(signature);
    const bool is_typed = lists_parameters(signature) && list.items().size() == given.sizes.size();
    const std::vector<DeclaredParameter>& declared = given.declared.parameters;
    launch.declares_dynamic_shared = given.declared.has_dynamic_shared;
    std::string_view rest = given.bytes;
    for (std::size_t index = 0; index < given.sizes.size(); ++index) {
        const auto [size, kept] = given.sizes[index];
        const std::string_view bytes = rest.substr(0, std::min(size, kept));
        rest.remove_prefix(bytes.size());
        Parameter parameter(launch, index, bytes, size);
        const std::string_view type = is_typed ? list.items()[index] : "";
        // The host's copy of a lambda may have more at its end.
        if (declared.size() == given.sizes.size() && declared[index].size >= size && !type.ends_with('&')) {
            parameter.read(declared[index]);
        } else {
            parameter.read(type);
        }
    }
}

}  // namespace cudiag
