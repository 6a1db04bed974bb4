// The messages of a text, with repeats folded, in bounded memory.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cudiag/evidence/output.hpp"
#include "sources/log/allowance.hpp"
#include "sources/log/rulebook.hpp"

namespace cudiag {

// A rule's phrase, found in the text.
struct Sighting {
    const Rulebook& book;
    std::size_t entry;
    std::string_view text;
    std::size_t begin, end;
    std::uint64_t position, line;
};

class MessageList {
public:
    // How far around a phrase `text` must reach, where there is that much.
    static constexpr std::size_t context_before = 32 << 10;
    static constexpr std::size_t context_after = 4 << 10;

    void start_file(std::string name);
    Allowance& allowance() { return allowance_; }
    void add(const Sighting& sighting);
    void end_file(std::string_view tail, std::uint64_t end);
    void move_into(Output& output);

private:
    static constexpr std::size_t none = SIZE_MAX;

    // Text that differs only in its digits, as the lines of a flood do.
    struct Shape {
        std::uint64_t hash = 0;
        std::uint64_t repeats = 0;  // since it last told something new
        std::size_t message = none;
    };

    struct Outcome {
        std::size_t message = none;
        bool is_news = false;
    };

    Outcome read(const Sighting& sighting);
    bool has_room(const Message& message, std::size_t ranks_so_far) const;

    std::string file_;
    std::vector<Message> messages_;
    std::map<std::pair<std::string, std::optional<int>>, std::size_t> by_identity_;
    std::map<std::string, std::size_t> ranks_of_kind_;
    std::map<const MessageRule*, std::size_t> kinds_of_rule_;
    std::vector<Shape> shapes_;
    Allowance allowance_;
    std::vector<ProgressLine> progress_;
    std::optional<MemoryFigures> last_figures_;
    bool has_dropped_ = false;
};

}  // namespace cudiag
