#include "names/exceptions.hpp"

#include <algorithm>
#include <array>

#include "cudiag/api.hpp"

namespace cudiag {
namespace {

struct Exception {
    std::uint32_t number;
    const char* name;
    std::optional<int> status = std::nullopt;
};

constexpr std::uint32_t warp_out_of_range = 5, cluster_out_of_range = 17;
constexpr int stack_error = 714, illegal_instruction = 715, misaligned = 716, address_space = 717, invalid_pc = 718;

constexpr auto exceptions = std::to_array<Exception>({
    {4, "WARP_ILLEGAL_INSTRUCTION", illegal_instruction},
    {warp_out_of_range, "WARP_OUT_OF_RANGE_ADDRESS", status::illegal_address},
    {6, "WARP_MISALIGNED_ADDRESS", misaligned},
    {7, "WARP_INVALID_ADDRESS_SPACE", address_space},
    {8, "WARP_INVALID_PC", invalid_pc},
    {9, "WARP_HARDWARE_STACK_OVERFLOW", stack_error},
    {10, "DEVICE_ILLEGAL_ADDRESS", status::illegal_address},
    {12, "WARP_ASSERT", status::device_assert},
    {14, "WARP_ILLEGAL_ADDRESS", status::illegal_address},
    {cluster_out_of_range, "CLUSTER_OUT_OF_RANGE_ADDRESS", status::illegal_address},
    {18, "CLUSTER_BLOCK_NOT_PRESENT"},
    {19, "WARP_STACK_CANARY"},
    {20, "WARP_TMEM_ACCESS_CHECK"},
    {21, "WARP_TMEM_LEAK"},
    {22, "WARP_CALL_REQUIRES_NEWER_DRIVER"},
    {23, "WARP_MISALIGNED_PC", invalid_pc},
    {24, "WARP_PC_OVERFLOW", invalid_pc},
    {25, "WARP_MISALIGNED_REG"},
    {26, "WARP_ILLEGAL_INSTR_ENCODING", illegal_instruction},
    {27, "WARP_ILLEGAL_INSTR_PARAM", illegal_instruction},
    {28, "WARP_OUT_OF_RANGE_REGISTER"},
    {29, "WARP_INVALID_CONST_ADDR_LDC"},
    {30, "WARP_MMU_FAULT", status::illegal_address},
    {31, "WARP_ARRIVE"},
    {32, "CLUSTER_POISON"},
    {33, "WARP_API_STACK_ERROR"},
    {34, "WARP_BLOCK_NOT_PRESENT"},
    {35, "WARP_USER_STACK_OVERFLOW", stack_error},
});

}  // namespace

std::string exception_name(std::uint32_t number) {
    const auto* known = std::ranges::find(exceptions, number, &Exception::number);
    return known != exceptions.end() ? std::string("CUDBG_EXCEPTION_") + known->name
                                     : "GPU exception " + std::to_string(number);
}

std::optional<int> status_of_exception(std::uint32_t number) {
    const auto* known = std::ranges::find(exceptions, number, &Exception::number);
    return known != exceptions.end() ? known->status : std::nullopt;
}

bool is_beyond_shared_or_local(std::uint32_t number) {
    return number == warp_out_of_range || number == cluster_out_of_range;
}

}  // namespace cudiag
