// Streams that write a word of memory, or wait for one.
#include <atomic>

#include "driver/blocks.hpp"
#include "driver/streams.hpp"

using namespace sim;

namespace {

// Null if its memory has gone.
template <typename Word>
Word* word_at(CUdeviceptr address) {
    return reinterpret_cast<Word*>(backed_bytes(address, sizeof(Word)));
}

template <typename Word>
StreamPointer stream_for(CUstream handle, CUdeviceptr address) {
    StreamPointer stream = stream_of(handle);
    const Block* block = block_holding(address, sizeof(Word));
    require(block != nullptr && block->is_mapped_in(*stream->context) && block->kind != Block::managed &&
                address % sizeof(Word) == 0,
            CUDA_ERROR_INVALID_VALUE);
    return stream;
}

template <typename Word>
void write_value(CUstream handle, CUdeviceptr address, Word value, unsigned flags) {
    static const bool is_refused = has_quirk("no-stream-writes");
    require(!is_refused, CUDA_ERROR_NOT_SUPPORTED);
    require(flags == 0, CUDA_ERROR_INVALID_VALUE);
    const auto write = [=] {
        Word* word = word_at<Word>(address);
        if (word == nullptr) return Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
        std::atomic_ref(*word).store(value);
        return Fault{};
    };
    enqueue(stream_for<Word>(handle, address), {.run = write, .holds_queue = true});
}

template <typename Word>
bool is_met(Word found, Word value, unsigned condition) {
    switch (condition) {
        case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<std::make_signed_t<Word>>(found - value) >= 0;
        case CU_STREAM_WAIT_VALUE_EQ: return found == value;
        case CU_STREAM_WAIT_VALUE_AND: return (found & value) != 0;
        default: return static_cast<Word>(~(found | value)) != 0;
    }
}

template <typename Word>
void wait_for_value(CUstream handle, CUdeviceptr address, Word value, unsigned condition) {
    require(condition <= CU_STREAM_WAIT_VALUE_NOR, CUDA_ERROR_NOT_SUPPORTED);
    const auto is_over = [=] {
        Word* word = word_at<Word>(address);
        return word == nullptr || is_met(std::atomic_ref(*word).load(), value, condition);
    };
    const auto check = [=] { return word_at<Word>(address) != nullptr ? Fault{} : Fault{CUDA_ERROR_ILLEGAL_ADDRESS}; };
    enqueue(stream_for<Word>(handle, address), {.run = check, .may_finish = is_over});
}

}  // namespace

extern "C" {

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    API({ write_value(stream, address, value, flags); });
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
    API({ write_value(stream, address, value, flags); });
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    API({ wait_for_value(stream, address, value, flags); });
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
    API({ wait_for_value(stream, address, value, flags); });
}
}
