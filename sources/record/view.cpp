#include "sources/record/view.hpp"

#include <algorithm>

#include "cudiag/hash.hpp"
#include "support/text/text.hpp"

namespace cudiag {

RecordView::RecordView(std::string_view bytes)
    : RecordView(ReadBytes([&](std::span<char> into, std::size_t offset) {
          return bytes.substr(std::min(offset, bytes.size())).copy(into.data(), into.size());
      })) {}

RecordView::RecordView(const ReadBytes& read) : loaded_(load_record(read)) {
    record::Header& head = loaded_.data->header;
    if (head.mode > Mode::off || head.ending > record::Ending::signalled || head.stream_count > data().streams.size()) {
        is_damaged_ = true;
        head.mode = std::min(head.mode, Mode::off);
        head.ending = record::Ending::unknown;
        head.stream_count = 0;
    }

    has_fault_ = accept(data().fault) && is_sticky(data().fault.context_status);
    if (head.has_fault != 0 && !has_fault_ && !is_cut()) is_damaged_ = true;
    for (const record::Failure& failure : data().failures) {
        if (accept(failure)) failures_.push_back(failure);
    }
    for (std::size_t slot = 0; slot < data().launches.size(); ++slot) {
        const record::Launch& launch = data().launches[slot];
        if (accept(launch, slot)) launches_.push_back(launch);
    }
    std::ranges::sort(failures_, {}, &record::Failure::first);
    std::ranges::sort(launches_, {}, &record::Launch::number);
}

Variables RecordView::variables(record::Ref ref) const {
    Variables variables;
    for (const std::string& entry : split(blob(ref), '\0')) {
        if (const std::size_t sign = entry.find('='); sign != std::string::npos)
            variables[entry.substr(0, sign)] = entry.substr(sign + 1);
    }
    return variables;
}

std::optional<std::string> RecordView::variable(record::Ref ref) const {
    const std::string noted = text(ref);
    return noted.starts_with('=') ? std::optional(noted.substr(1)) : std::nullopt;
}

bool RecordView::accept(const record::Failure& failure) {
    if (failure.last == 0) return false;
    const bool is_sound = failure.library <= Library::nccl && failure.argument_count <= failure.arguments.size() &&
                          failure.first <= failure.last && failure.status != 0;
    is_damaged_ = is_damaged_ || !is_sound;
    return is_sound;
}

bool RecordView::accept(const record::Launch& launch, std::size_t slot) {
    if (launch.number == 0) return false;
    const bool is_sound = launch.number % data().launches.size() == slot && launch.stream < data().streams.size() &&
                          launch.state <= record::LaunchState::replaced && launch.work <= record::Work::copy;
    is_damaged_ = is_damaged_ || !is_sound;
    return is_sound;
}

std::string_view RecordView::blob(record::Ref ref) const {
    if (ref == 0) return {};
    const std::string_view arena(data().arena.data(), data().arena.size());
    record::Blob blob{};
    if (ref <= arena.size() - sizeof blob) {
        std::memcpy(&blob, &arena[ref], sizeof blob);
        const std::string_view bytes = arena.substr(ref + sizeof blob, blob.size);
        if (static_cast<std::uint32_t>(hash_bytes(bytes.data(), bytes.size())) == blob.checksum) return bytes;
    }
    is_damaged_ = true;
    return {};
}

}  // namespace cudiag
