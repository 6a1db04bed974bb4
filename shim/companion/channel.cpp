#include "companion/channel.hpp"

#include <algorithm>

#include "arguments/values.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

using Object = PythonObject*;
using Number = unsigned long long;  // what the format K stands for

struct Source {
    std::string_view module;
    const char* text;
};

constexpr auto sources = std::to_array<Source>({
#include "companion.inc"
});

Object source(Object, Object arguments) {
    const char* module = nullptr;
    if (python_api().parse(arguments, "s", &module) == 0) return nullptr;
    return python_api().build("s", companion_source(module));
}

Object write_note(Object, Object arguments) {
    unsigned topic = 0;
    const char* text = nullptr;
    if (python_api().parse(arguments, "Iy", &topic, &text) == 0) return nullptr;
    if (record::Record* record = existing_record(); record != nullptr && topic < record->notes.size()) {
        record::Note& note = record->notes[topic];
        std::string_view rows = text;
        if (rows.size() > note.text.size())  // only whole rows
            rows = {text, rows.rfind(record::Note::between_rows, note.text.size() - 1) + 1};
        store(note.size, 0);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        std::ranges::copy(rows, note.text.begin());
        store(note.size, static_cast<std::uint32_t>(rows.size()));
    }
    return python_api().build("");
}

template <auto Member>
Object from_header(Object, Object) {
    record::Record* record = existing_record();
    return python_api().build("K", record != nullptr ? Number{load(record->header.*Member)} : Number{0});
}

Object scan_before(Object, Object arguments) {
    Number before = 0;
    if (python_api().parse(arguments, "K", &before) == 0) return nullptr;
    record::Record* record = existing_record();
    if (record == nullptr) return python_api().build("");
    Number number = 0;
    Ref found = 0;
    for (record::Launch& launch : record->launches) {
        const Number own = load(launch.number);
        if (own <= number || own >= before || load(launch.scan) == 0) continue;
        number = own;
        found = load(launch.scan);
    }
    if (found == 0) return python_api().build("");
    const auto scan = read_as<record::ValueScan>(failure_arena().at<char>(found));
    return python_api().build("{sKsKsKsKsKsKsLsLsLsLsI}", "launch", number, "address", scan.address, "count",
                              scan.count, "examined", scan.examined, "digest", scan.digest, "position",
                              scan.first_position, "value", scan.first_value, "lowest", scan.lowest, "limit",
                              scan.limit, "ignored", scan.ignored, "is_real", scan.is_real);
}

Object digest(Object, Object arguments) {
    Number address = 0, count = 0;
    if (python_api().parse(arguments, "KK", &address, &count) == 0) return nullptr;
    Number result = 0;
    for (const Word value : std::span(reinterpret_cast<const Word*>(address), count))
        result = add_to_digest(result, value);
    return python_api().build("K", result);
}

constexpr auto functions = std::to_array<PythonFunction>({
    {"source", source},
    {"write_note", write_note},
    {"launch_count", from_header<&record::Header::launch_count>},
    {"failure_count", from_header<&record::Header::failure_count>},
    {"has_fault", from_header<&record::Header::has_fault>},
    {"scan_before", scan_before},
    {"digest", digest},
});

}  // namespace

std::span<const PythonFunction> channel_functions() { return functions; }

const char* companion_source(std::string_view module) {
    const auto* found = std::ranges::find(sources, module, &Source::module);
    return found != sources.end() ? found->text : nullptr;
}

}  // namespace cudiag::shim
