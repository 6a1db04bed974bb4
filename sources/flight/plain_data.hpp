// Numbers, texts, lists and tables, from a pickle or from JSON. Nothing in either is ever run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudiag {

class PlainData {
public:
    using Index = std::uint32_t;
    enum class Kind : std::uint8_t { nothing, number, text, list, table };

    // What is absent or of another kind reads as empty.
    class Value {
    public:
        Value(const PlainData& data, Index index) : data_(&data), index_(index) {}

        bool is_table() const { return data_->nodes_[index_].kind == Kind::table; }
        const std::string& text() const { return data_->nodes_[index_].text; }
        std::optional<std::int64_t> number() const;  // also if it is written as text
        std::vector<Value> items(std::size_t most = SIZE_MAX) const;
        std::vector<std::pair<std::string, Value>> members() const;
        Value operator[](std::string_view key) const;

    private:
        const PlainData* data_;
        Index index_;
    };

    // These throw UserError.
    static PlainData from_pickle(std::string_view bytes);
    static PlainData from_json(std::string_view text);

    Value root() const { return {*this, root_}; }

private:
    friend class PickleReader;
    friend class JsonReader;

    struct Node {
        Kind kind = Kind::nothing;
        std::int64_t number = 0;
        std::string text;
        std::vector<Index> parts;  // a table's keys and values take turns
    };

    Index add(Node node);

    // A pickle refers to one value from many places, so nodes are shared and never copied. The first is nothing.
    std::vector<Node> nodes_{1};
    Index root_ = 0;
};

}  // namespace cudiag
