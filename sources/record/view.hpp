// A record's bytes, read without trusting them: its process may have been killed at any moment, and its
// file cut or damaged.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "sources/record/formats.hpp"
#include "support/system/self.hpp"

namespace cudiag {

class RecordView {
public:
    // Throws UserError unless the bytes begin with a whole header of a known format.
    explicit RecordView(std::string_view bytes);
    explicit RecordView(const ReadBytes& read);

    const record::Record& data() const { return *loaded_.data; }
    const record::Header& header() const { return data().header; }

    // These give nothing for a blob that is absent or damaged.
    std::string text(record::Ref ref) const { return std::string(blob(ref)); }
    Variables variables(record::Ref ref) const;                  // from NAME=VALUE entries
    std::optional<std::string> variable(record::Ref ref) const;  // from Header's notation for one that may be unset

    template <typename T>
    std::vector<T> list(record::Ref ref) const {
        const std::string_view bytes = blob(ref);
        std::vector<T> values(bytes.size() / sizeof(T));
        if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
        return values;
    }

    // One from another release may have fewer or more members.
    template <typename T>
    std::optional<T> value(record::Ref ref) const {
        const std::string_view bytes = blob(ref);
        if (bytes.empty()) return std::nullopt;
        T value{};
        std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
        return value;
    }

    // The whole entries, oldest first.
    const std::vector<record::Failure>& failures() const { return failures_; }
    const std::vector<record::Launch>& launches() const { return launches_; }
    const record::Failure* fault() const { return has_fault_ ? &data().fault : nullptr; }

    // Null unless they were kept, and no later launch's have taken their place.
    const record::Parameters* parameters_of(const record::Launch& launch) const {
        const record::Parameters& slot = data().parameters[launch.number % data().parameters.size()];
        return slot.launch == launch.number ? &slot : nullptr;
    }

    bool is_cut() const { return loaded_.is_cut; }
    // Damage is noticed as blobs are read, so ask last.
    bool is_damaged() const { return is_damaged_ || loaded_.is_damaged; }

private:
    std::string_view blob(record::Ref ref) const;
    bool accept(const record::Failure& failure);
    bool accept(const record::Launch& launch, std::size_t slot);

    LoadedRecord loaded_;
    std::vector<record::Failure> failures_;
    std::vector<record::Launch> launches_;
    bool has_fault_ = false;
    mutable bool is_damaged_ = false;
};

}  // namespace cudiag
