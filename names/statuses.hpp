// Status codes and their names, from api/statuses.tsv, and the ways in which people and programs write them.
#pragma once

#include <optional>
#include <string_view>

#include "cudiag/evidence/calls.hpp"

namespace cudiag {

const std::vector<Status>& all_statuses();

// A code that the table lacks is named by its number.
Status status_of(Library library, int code);

// Nothing if the library has no such code.
std::optional<Status> known_status(Library library, int code);

inline bool is_cuda_code(const Status& status, int code) {
    return uses_cuda_codes(status.library) && status.code == code;
}

// Whether the call, or one beneath it, returned this code of the driver or the runtime.
bool returned(const FailedCall& call, int code);

// cudaErrorAssert ("device-side assert triggered")
std::string describe(const Status& status);

// Decimal, or hexadecimal after 0x.
std::optional<int> parse_code(std::string_view text);

// What the runtime meant by this number before CUDA 10.1, if that was something else.
std::optional<Status> old_status(int code);

// The likelier of a runtime number's two meanings.
std::optional<Status> runtime_status(int code);

// The status with the longest name, or message, that `text` starts with: a paste may have glued more to it.
std::optional<Status> status_by_name(std::string_view text);
std::optional<Status> status_by_message(std::string_view text);

// The driver's statuses go by the runtime's names in the catalogue.
std::string catalogue_name(const Status& status);

}  // namespace cudiag
