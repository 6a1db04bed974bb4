#include "sources/log/figures.hpp"

#include <charconv>
#include <cmath>

#include "sources/log/pattern.hpp"

namespace cudiag {
namespace {

constexpr std::string_view size_word = "SIZE";
constexpr double largest_size = 0x1p60;  // sums of a few stay within 63 bits
constexpr std::size_t most_processes = 64;

// Each SIZE becomes a group.
LogPattern size_pattern(std::string source) {
    int number = 0;
    for (std::size_t at = 0; (at = source.find(size_word, at)) != std::string::npos;) {
        source.replace(at, size_word.size(),
                       "(?P<" + std::string(1, static_cast<char>('a' + number++)) +
                           R"(>\d(?:[\d,]*\d)?(?:\.\d+)?(?: ?(?:[KMGTPE]i?B|[KMG]\b|[bB]ytes|B\b))?))");
    }
    return LogPattern(source);
}

std::optional<std::uint64_t> size_in(std::string_view text, const LogPattern& pattern) {
    Captures found;
    return pattern.is_in(text, &found) && !found.empty() ? parse_size(found.begin()->second) : std::nullopt;
}

// From the phrase to the start of the next such message, which has figures of its own.
std::string_view own_text(const Passage& passage) {
    constexpr std::size_t heading = 60;  // in which the message may repeat itself
    const std::string_view text = passage.from_phrase();
    const std::size_t lead = std::min<std::size_t>(passage.line_before().size(), 200);
    return passage.text().substr(passage.begin() - lead,
                                 lead + std::min(text.find("out of memory", heading), text.size()));
}

}  // namespace

std::optional<std::uint64_t> parse_size(std::string_view text) {
    std::string plain(text);
    std::erase_if(plain, [](char letter) { return letter == ',' || letter == ' '; });
    double size = 0;
    const auto [end, error] =
        std::from_chars(plain.data(), plain.data() + plain.size(), size, std::chars_format::fixed);
    if (error != std::errc() || !(size >= 0)) return std::nullopt;
    const std::size_t power = std::string_view("KMGTPE").find(*end) + 1;
    return static_cast<std::uint64_t>(std::min(std::ldexp(size, static_cast<int>(10 * power)), largest_size));
}

std::optional<MemoryFigures> read_figures(const Passage& passage) {
    static const LogPattern requested = size_pattern(
        "(?i:tr(?:ied|ying) to allocate|(?:cannot|failed to|unable to|could not) allocate|allocating"
        "|buffer of size|Requested(?: memory)? ?:|CUDA calloc(?: async)?) SIZE");
    static const LogPattern free =
        size_pattern(R"(SIZE (?:is )?free|available memory is only SIZE|Free \(according to CUDA\): SIZE)"
                     R"(|\bFree(?: memory)? ?: SIZE)");
    static const LogPattern total = size_pattern("SIZE total capacity|total capaci?ty of SIZE|Device limit ?: SIZE");
    static const LogPattern allocated =
        size_pattern("SIZE already allocated|SIZE is allocated by|Currently allocated ?: SIZE|allocated so far: SIZE");
    static const LogPattern reserved = size_pattern("SIZE reserved in total");
    static const LogPattern idle = size_pattern("SIZE is reserved by PyTorch but|SIZE cached");
    static const LogPattern process = size_pattern("this process has SIZE");
    static const LogPattern allowed = size_pattern("SIZE allowed|limit set to: SIZE");
    static const LogPattern device(R"(\b(?:GPU|device)[ _](?P<device>\d{1,3})\b)");
    static const LogPattern holder(R"(Process (?P<pid>\d{1,9}) has (?P<size>[\d.]+ \w+) memory in use)");
    std::string_view text = own_text(passage);
    MemoryFigures figures{size_in(text, requested), size_in(text, free),     size_in(text, total),
                          size_in(text, allocated), size_in(text, reserved), size_in(text, process),
                          size_in(text, allowed)};
    if (!figures.requested) return std::nullopt;
    const std::optional<std::uint64_t> unused = size_in(text, idle);
    if (unused && figures.allocated && !figures.reserved) figures.reserved = *figures.allocated + *unused;
    Captures found;
    if (device.is_in(passage.from_phrase().substr(0, 100), &found)) figures.device = std::stoi(found["device"]);
    while (figures.by_pid.size() < most_processes && holder.consume(text, found))
        figures.by_pid[std::stoi(found["pid"])] = parse_size(found["size"]).value_or(0);
    return figures;
}

}  // namespace cudiag
