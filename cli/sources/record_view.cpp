#include "cli/sources/record_view.hpp"

#include <algorithm>

#include "cudiag/hash.hpp"

namespace cudiag {

RecordView::RecordView(std::string_view bytes) {
    LoadedRecord loaded = load_record([&](std::span<char> into, std::size_t offset) {
        return bytes.substr(std::min(offset, bytes.size())).copy(into.data(), into.size());
    });
    record_ = std::move(loaded.data);
    is_cut_ = loaded.is_cut;
    is_damaged_ = loaded.is_damaged;
    record::Header& head = record_->header;
    if (head.mode > Mode::off || head.ending > record::Ending::signalled ||
        head.stream_count > record_->streams.size()) {
        is_damaged_ = true;
        head.mode = std::min(head.mode, Mode::off);
        head.ending = record::Ending::unknown;
        head.stream_count = 0;
    }

    has_fault_ = accept(record_->fault) && is_sticky(record_->fault.context_status);
    if (head.has_fault != 0 && !has_fault_ && !is_cut_) is_damaged_ = true;
    for (const record::Failure& failure : record_->failures) {
        if (accept(failure)) failures_.push_back(failure);
    }
    for (std::size_t slot = 0; slot < record_->launches.size(); ++slot) {
        const record::Launch& launch = record_->launches[slot];
        if (accept(launch, slot)) launches_.push_back(launch);
    }
    std::sort(failures_.begin(), failures_.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    std::sort(launches_.begin(), launches_.end(), [](const auto& a, const auto& b) { return a.number < b.number; });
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
    const bool is_sound = launch.number % record_->launches.size() == slot && launch.stream < record_->streams.size() &&
                          launch.state <= record::LaunchState::replaced && launch.work <= record::Work::copy;
    is_damaged_ = is_damaged_ || !is_sound;
    return is_sound;
}

std::string_view RecordView::blob(record::Ref ref) const {
    if (ref == 0) return {};
    const std::string_view arena(record_->arena.data(), record_->arena.size());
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
