#include "sources/flight/plain_data.hpp"

#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "support/system/files.hpp"
#include "support/text/text.hpp"

namespace cudiag {

// NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method): RapidJSON's names
class JsonReader : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonReader> {
public:
    using Kind = PlainData::Kind;

    explicit JsonReader(PlainData& data) : data_(data) {}

    bool Default() { return put({}); }
    bool Bool(bool value) { return Int64(value ? 1 : 0); }
    bool Int(int value) { return Int64(value); }
    bool Uint(unsigned value) { return Int64(value); }
    bool Int64(std::int64_t value) { return put({Kind::number, value}); }
    bool Uint64(std::uint64_t value) {
        return value <= INT64_MAX ? Int64(static_cast<std::int64_t>(value)) : Default();
    }
    bool String(const char* text, rapidjson::SizeType size, bool) { return put({Kind::text, 0, {text, size}}); }
    bool StartObject() { return open(Kind::table); }
    bool StartArray() { return open(Kind::list); }
    bool EndObject(rapidjson::SizeType) { return close(); }
    bool EndArray(rapidjson::SizeType) { return close(); }

private:
    bool put(PlainData::Node node) {
        last_ = data_.add(std::move(node));
        if (open_.empty()) data_.root_ = last_;
        if (!open_.empty()) data_.nodes_[open_.back()].parts.push_back(last_);
        return true;
    }

    bool open(Kind kind) {
        put({kind});
        open_.push_back(last_);
        return true;
    }

    bool close() {
        open_.pop_back();
        return true;
    }

    PlainData& data_;
    std::vector<PlainData::Index> open_;
    PlainData::Index last_ = 0;
};
// NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

PlainData PlainData::from_json(std::string_view text) {
    PlainData data;
    JsonReader handler(data);
    rapidjson::MemoryStream stream(text.data(), text.size());
    if (rapidjson::Reader().Parse<rapidjson::kParseIterativeFlag>(stream, handler).IsError())
        throw UserError("it is not whole JSON");
    return data;
}

PlainData::Index PlainData::add(Node node) {
    constexpr std::size_t most_values = 4'000'000;
    if (nodes_.size() == most_values) throw UserError("it has more than 4,000,000 values");
    nodes_.push_back(std::move(node));
    return static_cast<Index>(nodes_.size() - 1);
}

std::optional<std::int64_t> PlainData::Value::number() const {
    const Node& node = data_->nodes_[index_];
    return node.kind == Kind::number ? node.number : parse_integer(node.text);
}

std::vector<PlainData::Value> PlainData::Value::items(std::size_t most) const {
    const Node& node = data_->nodes_[index_];
    std::vector<Value> all;
    for (std::size_t at = 0; node.kind == Kind::list && at < std::min(node.parts.size(), most); ++at)
        all.emplace_back(*data_, node.parts[at]);
    return all;
}

std::vector<std::pair<std::string, PlainData::Value>> PlainData::Value::members() const {
    const Node& node = data_->nodes_[index_];
    std::vector<std::pair<std::string, Value>> all;
    for (std::size_t at = 0; is_table() && at + 1 < node.parts.size(); at += 2)
        all.emplace_back(cut_to(data_->nodes_[node.parts[at]].text, 256), Value(*data_, node.parts[at + 1]));
    return all;
}

PlainData::Value PlainData::Value::operator[](std::string_view key) const {
    constexpr std::size_t most_searched = 256;  // a record's tables of named members are small
    const Node& node = data_->nodes_[index_];
    for (std::size_t at = 0; is_table() && at + 1 < std::min(node.parts.size(), most_searched); at += 2) {
        if (data_->nodes_[node.parts[at]].text == key) return {*data_, node.parts[at + 1]};
    }
    return {*data_, 0};
}

}  // namespace cudiag
