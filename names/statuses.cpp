#include "names/statuses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::array<std::string_view, 6> library_names{"driver", "runtime", "cublas", "cublaslt", "cudnn", "nccl"};

std::vector<Status> read_table() {
    constexpr const char* table =
#include "statuses.inc"
        ;
    std::vector<Status> statuses;
    for (const std::string& line : split(table, '\n')) {
        const std::vector<std::string> cells = split(line, '\t');
        const auto* library = std::ranges::find(library_names, cells.at(0));
        if (library == library_names.end()) continue;  // the heading
        statuses.push_back({static_cast<Library>(library - library_names.begin()), std::stoi(cells.at(1)), cells.at(2),
                            cells.at(3) == "-" ? "" : cells.at(3)});
    }
    return statuses;
}

const Status* find_status(Library library, int code) {
    for (const Status& status : all_statuses()) {
        if (status.library == library && status.code == code) return &status;
    }
    return nullptr;
}

std::optional<Status> longest_start(std::string_view text, std::string Status::*words) {
    const Status* best = nullptr;
    for (const Status& status : all_statuses()) {
        const std::string& start = status.*words;
        if (!start.empty() && text.starts_with(start) && (best == nullptr || start.size() > (best->*words).size()))
            best = &status;
    }
    return best != nullptr ? std::optional(status_of(best->library, best->code)) : std::nullopt;
}

}  // namespace

const std::vector<Status>& all_statuses() {
    static const std::vector<Status> statuses = read_table();
    return statuses;
}

Status status_of(Library library, int code) {
    const Status* known = find_status(library == Library::cublaslt ? Library::cublas : library, code);
    Status status{library, code, known != nullptr ? known->name : "error " + std::to_string(code), ""};
    if (const Status* worded = uses_cuda_codes(library) ? find_status(Library::runtime, code) : nullptr)
        status.message = worded->message;
    return status;
}

std::optional<Status> known_status(Library library, int code) {
    return find_status(library, code) != nullptr ? std::optional(status_of(library, code)) : std::nullopt;
}

bool returned(const FailedCall& call, int code) {
    const auto has_code = [&](const Status& status) { return is_cuda_code(status, code); };
    return has_code(call.status) || std::ranges::any_of(call.beneath, has_code);
}

std::string describe(const Status& status) {
    return status.message.empty() ? status.name : fmt::format("{} (\"{}\")", status.name, status.message);
}

std::optional<int> parse_code(std::string_view text) {
    const bool is_hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    if (is_hexadecimal) text.remove_prefix(2);
    int code = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), code, is_hexadecimal ? 16 : 10);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(code) : std::nullopt;
}

std::optional<Status> old_status(int code) {
    static const std::map<int, int> todays{
        {1, 52},   {4, 719},  {5, 53},   {6, 702},  {7, 701},  {8, 98},   {10, 101}, {11, 1},   {14, 205}, {15, 206},
        {29, 4},   {30, 999}, {33, 400}, {34, 600}, {36, 708}, {38, 100}, {39, 214}, {40, 302}, {41, 303}, {42, 215},
        {47, 200}, {48, 209}, {50, 704}, {51, 705}, {54, 216}, {55, 5},   {56, 6},   {57, 7},   {58, 8},   {59, 710},
        {60, 711}, {61, 712}, {62, 713}, {63, 304}, {64, 217}, {70, 800}, {71, 801}, {72, 714}, {73, 715}, {74, 716},
        {75, 717}, {76, 718}, {77, 700}, {78, 218}, {79, 219}, {80, 220}, {81, 221}, {82, 720}};
    return todays.contains(code) ? known_status(Library::runtime, todays.at(code)) : std::nullopt;
}

std::optional<Status> runtime_status(int code) {
    // Today's 5 to 10, but for 9, are about the profiler and are all but never seen.
    const bool is_disused = code >= 5 && code <= 10;
    const std::optional<Status> today = known_status(Library::runtime, code);
    const std::optional<Status> old = old_status(code);
    return old && (!today || is_disused) ? old : today;
}

std::optional<Status> status_by_name(std::string_view text) { return longest_start(text, &Status::name); }
std::optional<Status> status_by_message(std::string_view text) { return longest_start(text, &Status::message); }

std::string catalogue_name(const Status& status) {
    return status.library == Library::driver ? known_status(Library::runtime, status.code).value_or(status).name
                                             : status.name;
}

}  // namespace cudiag
