// One intercepted call, on its way to the real function.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "base/support.hpp"
#include "base/text.hpp"
#include "calls/functions.hpp"
#include "cudiag/record.hpp"

namespace cudiag::shim {

#if defined(__x86_64__)
constexpr std::size_t argument_registers = 6;
#else
constexpr std::size_t argument_registers = 8;
#endif

// Built by the trampoline. The caller's stack arguments follow it.
struct Frame {
    std::array<Word, 8> integers;
    std::array<Word, 8> floats;
    Word binding;
    Word padding;
    Word frame_pointer;
    void* return_address;
};

class Call;
using Handler = void (*)(Call&);

// How a hook reaches its real function.
struct Route {
    const Function* function;
    Handler handler;  // null if only failures matter
    int api_version;  // as asked of cuGetProcAddress, else 0
    std::uint8_t stack_words;
    bool per_thread_stream;
    Library library;  // these two are the function's, kept here to spare each call a cache miss
    bool returns_status;
};

// What a handler learned that belongs in the record if the call fails.
struct CallFacts {
    record::Ref kernel = 0;
    Word image = 0;
    Word driver_kernel = 0, stream = 0;
    record::LaunchShape shape{};
    bool is_launch = false;
};

extern "C" Word cudiag_forward(const Frame* frame, void* target, std::size_t stack_words);

class Call {
public:
    Call(const Frame& frame, const Route& route, void* target) : frame_(frame), route_(route), target_(target) {}

    // Calls the real function, with the program's errno on the way in and the function's on the way out.
    bool forward() {
        errno_ = kept_errno_;
        result_ = cudiag_forward(&frame_, target_, route_.stack_words);
        kept_errno_ = errno_;
        return status() == 0;
    }

    Word finish() const {
        errno_ = kept_errno_;
        return result_;
    }

    // Integers and pointers are counted in words; a dim3 takes two and a float none.
    template <typename T = Word>
    T argument(std::size_t index) const {
        const auto* stack = reinterpret_cast<const Word*>(&frame_ + 1);
        const Word word = index < argument_registers ? frame_.integers[index] : stack[index - argument_registers];
        if constexpr (std::is_pointer_v<T>) {
            return reinterpret_cast<T>(word);
        } else {
            return static_cast<T>(word);
        }
    }

    // A stream argument, with 0 replaced by the default stream that this entry point means.
    Word stream(Word handle) const {
        if (handle != 0) return handle;
        return route_.per_thread_stream ? per_thread_stream : legacy_stream;
    }

    // For a driver function whose `_v2` came with that version of the API.
    bool has_second_abi(int since) const { return route_.api_version >= since || contains(function().name(), "_v2"); }

    std::size_t argument_words() const { return argument_registers + route_.function->stack_words; }
    const Route& route() const { return route_; }
    const Function& function() const { return *route_.function; }
    Library library() const { return route_.library; }
    void* target() const { return target_; }
    Word result() const { return result_; }
    int status() const { return static_cast<int>(result_); }
    void set_result(Word result) { result_ = result; }
    CallFacts& facts() { return facts_; }
    const CallFacts& facts() const { return facts_; }

    static constexpr Word legacy_stream = 1, per_thread_stream = 2;

private:
    const Frame& frame_;
    const Route& route_;
    void* target_;
    Word result_ = 0;
    int& errno_ = errno;  // finding it takes a call
    int kept_errno_ = errno_;
    CallFacts facts_;
};

// For a handler that both the runtime's function and the driver's beneath it have, and that must act once.
// The inner call is forwarded here.
class OutermostCall : Pinned {
public:
    // A call that cannot act leaves that to the one beneath it.
    explicit OutermostCall(Call& call, bool can_act = true) : is_outermost_(can_act && outer_ != call.route().handler) {
        if (is_outermost_) {
            current = call.route().handler;
        } else {
            call.forward();
        }
    }
    ~OutermostCall() { current = outer_; }

    explicit operator bool() const { return is_outermost_; }

private:
    static inline constinit thread_local Handler current = nullptr;

    Handler outer_ = current;
    bool is_outermost_;
};

// A name stands for all its ABIs and stream variants. Its twin, such as the runtime's, takes the same arguments.
struct HandlerRow {
    Handler handler;
    std::string_view name, twin;
};

inline Handler find_handler(std::span<const HandlerRow> rows, const Function& function) {
    const std::string_view family = function.family();
    const auto row =
        std::ranges::find_if(rows, [&](const HandlerRow& one) { return one.name == family || one.twin == family; });
    return row != rows.end() ? row->handler : nullptr;
}

}  // namespace cudiag::shim
