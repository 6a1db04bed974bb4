// The binary pickle protocols, 2 to 5, as far as they describe data.
#include <fmt/format.h>

#include <unordered_map>

#include "sources/flight/plain_data.hpp"
#include "support/system/files.hpp"
#include "support/text/text.hpp"

namespace cudiag {

class PickleReader {
public:
    PickleReader(std::string_view bytes, PlainData& data) : rest_(bytes), data_(data) {}

    void read() {
        for (char code = take(1)[0]; code != '.'; code = take(1)[0]) {
            if (!read_value(code) && !read_container(code) && !read_bookkeeping(code)) refuse(code);
        }
        data_.root_ = top();
    }

private:
    using Kind = PlainData::Kind;
    using Index = PlainData::Index;

    [[noreturn]] static void refuse(char code) {
        // GLOBAL, STACK_GLOBAL, INST, OBJ, REDUCE, BUILD, NEWOBJ and its _EX, EXT1 to EXT4, and the persistent ids.
        if (contains("c\x93ioRb\x81\x92\x82\x83\x84PQ", {&code, 1}))
            throw UserError("this pickle names code, which a flight record never does; nothing of it was run");
        throw UserError(fmt::format("this pickle has the opcode {:#04x}, which no flight record has",
                                    static_cast<unsigned char>(code)));
    }

    [[noreturn]] static void give_up() { throw UserError("this pickle is cut short or damaged"); }

    bool read_value(char code) {
        switch (code) {
            case 'N': return push({});
            case '\x88': return push({Kind::number, 1});
            case '\x89': return push({Kind::number, 0});
            case 'K': return push({Kind::number, static_cast<std::int64_t>(take_unsigned(1))});
            case 'M': return push({Kind::number, static_cast<std::int64_t>(take_unsigned(2))});
            case 'J': return push_signed(4);
            case '\x8a': return push_signed(take_unsigned(1));
            case 'G': return skip(8) && push({});
            case 'U':
            case 'C':
            case '\x8c': return push_text(take_unsigned(1));
            case 'T':
            case 'B':
            case 'X': return push_text(take_unsigned(4));
            default: return false;
        }
    }

    bool read_container(char code) {
        switch (code) {
            case ']':
            case ')': return push({Kind::list});
            case '}': return push({Kind::table});
            case '\x85': return push({Kind::list, 0, "", pop(1)});
            case '\x86': return push({Kind::list, 0, "", pop(2)});
            case '\x87': return push({Kind::list, 0, "", pop(3)});
            case 'l':
            case 't': return push({Kind::list, 0, "", pop_to_mark()});
            case 'd': return push({Kind::table, 0, "", pop_to_mark()});
            case 'a': return extend(pop(1));
            case 's': return extend(pop(2));
            case 'e':
            case 'u': return extend(pop_to_mark());
            default: return false;
        }
    }

    bool read_bookkeeping(char code) {
        switch (code) {
            case '\x80': return skip(1);  // the protocol
            case '\x95': return skip(8);  // a frame's size
            case '(': return mark();
            case 'q': return remember(take_unsigned(1));
            case 'r': return remember(take_unsigned(4));
            case '\x94': return remember(memo_.size());
            case 'h': return recall(take_unsigned(1));
            case 'j': return recall(take_unsigned(4));
            default: return false;
        }
    }

    std::string_view take(std::size_t size) {
        if (size > rest_.size()) give_up();
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    bool skip(std::size_t size) { return take(size).size() == size; }

    std::uint64_t take_unsigned(std::size_t size) {
        std::uint64_t number = 0;
        const std::string_view bytes = take(size);
        for (std::size_t at = size; at-- > 0;) number = number << 8U | static_cast<unsigned char>(bytes[at]);
        return number;
    }

    bool push(PlainData::Node node) {
        stack_.push_back(data_.add(std::move(node)));
        return true;
    }

    bool push_signed(std::size_t size) {
        if (size == 0 || size > sizeof(std::int64_t))
            return skip(size) && push({size == 0 ? Kind::number : Kind::nothing});
        const std::size_t unused_bits = 8 * (sizeof(std::int64_t) - size);
        return push({Kind::number, static_cast<std::int64_t>(take_unsigned(size) << unused_bits) >> unused_bits});
    }

    bool push_text(std::size_t size) { return push({Kind::text, 0, std::string(take(size))}); }

    Index top() const {
        if (stack_.empty()) give_up();
        return stack_.back();
    }

    std::vector<Index> pop(std::size_t count) {
        if (count > stack_.size()) give_up();
        std::vector<Index> popped(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
        stack_.resize(stack_.size() - count);
        return popped;
    }

    bool mark() {
        constexpr std::size_t deepest = 64;
        if (marks_.size() == deepest) give_up();
        marks_.push_back(stack_.size());
        return true;
    }

    std::vector<Index> pop_to_mark() {
        if (marks_.empty() || marks_.back() > stack_.size()) give_up();
        const std::size_t count = stack_.size() - marks_.back();
        marks_.pop_back();
        return pop(count);
    }

    bool extend(const std::vector<Index>& parts) {
        PlainData::Node& whole = data_.nodes_[top()];
        if (whole.kind != Kind::list && whole.kind != Kind::table) give_up();
        whole.parts.insert(whole.parts.end(), parts.begin(), parts.end());
        return true;
    }

    bool remember(std::uint64_t key) {
        if (memo_.size() > data_.nodes_.size()) give_up();
        memo_[key] = top();
        return true;
    }

    bool recall(std::uint64_t key) {
        if (!memo_.contains(key)) give_up();
        stack_.push_back(memo_[key]);
        return true;
    }

    std::string_view rest_;
    PlainData& data_;
    std::vector<Index> stack_;
    std::vector<std::size_t> marks_;
    std::unordered_map<std::uint64_t, Index> memo_;
};

PlainData PlainData::from_pickle(std::string_view bytes) {
    PlainData data;
    PickleReader(bytes, data).read();
    return data;
}

}  // namespace cudiag
