#include "sources/log/phrase_finder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <unordered_map>

namespace cudiag {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t gram_size = 5;
constexpr std::size_t stride = 2;
constexpr std::size_t window = PhraseFinder::shortest_phrase;  // holds a gram at an even and at an odd position
constexpr unsigned bitmap_bits = 18;                           // 32 KB, which stays in the first cache
constexpr unsigned bucket_bits = 12;
constexpr std::size_t everyday = 1000;  // more uses than any gram has among the phrases
constexpr std::size_t widest_gap = 64;

// What healthy logs are full of. An anchor among these would be verified on every line.
constexpr std::string_view everyday_words =
    "epoch step loss: learning_rate lr= grad_norm accuracy training validation tokens samples iteration elapsed time "
    "throughput memory allocated reserved device='cuda:0' tensor( [rank0]: info warning nccl info checkpoint saving "
    "batch size global it/s] model to the of the for the is not worker process kernel gpu 0 cuda:0 error_rate value "
    "aten/src/native/cuda/ block: [0,0,0], thread: [0 failed. nvidia cuda_ number of requests running stream stdout "
    "stderr message 00000 loading total version found";

char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter; }
bool is_gap(char letter) {
    return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t' || letter == '>' || letter == '\0';
}

// Reads 8 bytes.
inline std::uint64_t gram_at(const char* bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return (word | 0x2020202020) << (8 * (sizeof word - gram_size));
}

inline std::uint64_t hash_of(std::uint64_t gram, unsigned bits) { return gram * 0x9e3779b97f4a7c15 >> (64 - bits); }

std::uint64_t gram_of(std::string_view text, std::size_t offset) {
    std::array<char, sizeof(std::uint64_t)> bytes{};  // gram_at() reads a zero as a space
    text.copy(bytes.data(), gram_size, offset);
    return gram_at(bytes.data());
}

// How many bytes of the text spell the part of a phrase, in either direction; -1 if they do not.
template <typename Iterator>
std::ptrdiff_t spelled(Iterator part, const Iterator& part_end, Iterator text, const Iterator& text_end) {
    const Iterator start = text;
    for (; part != part_end; ++part) {
        if (text == text_end) return -1;
        const char letter = *text++;
        if (*part != ' ') {
            if (letter != *part && lower(letter) != *part) return -1;
            continue;
        }
        if (!is_gap(letter)) return -1;
        for (std::size_t gap = 0; text != text_end && is_gap(*text) && gap < widest_gap; ++gap) ++text;
    }
    return text - start;
}

}  // namespace

PhraseFinder::PhraseFinder(std::vector<std::string> phrases)
    : phrases_(std::move(phrases)), bitmap_(1U << (bitmap_bits - 6)), buckets_(1U << bucket_bits) {
    std::unordered_map<std::uint64_t, std::size_t> uses;
    for (std::size_t at = 0; at + gram_size <= everyday_words.size(); ++at)
        uses[gram_of(everyday_words, at)] = everyday;
    for (std::string& phrase : phrases_) {
        if (phrase.size() < shortest_phrase) throw std::logic_error("a phrase is too short: " + phrase);
        std::ranges::transform(phrase, phrase.begin(), lower);
        for (std::size_t at = 0; at + gram_size <= phrase.size(); ++at) ++uses[gram_of(phrase, at)];
    }
    for (std::size_t index = 0; index < phrases_.size(); ++index) {
        const std::string_view phrase = phrases_[index];
        std::vector<std::pair<std::size_t, std::size_t>> rarest;
        for (std::size_t at = 0; at + window <= phrase.size(); ++at)
            rarest.emplace_back(uses[gram_of(phrase, at)] + uses[gram_of(phrase, at + 1)], at);
        std::ranges::sort(rarest);
        const std::size_t first = rarest.front().second;
        add_anchor(index, first);
        // A line may be wrapped at a space of the first window, so a second one does without those spaces.
        const auto avoids_its_spaces = [&](const auto& other) {
            const std::size_t begin = std::max(first, other.second);
            return phrase.find(' ', begin) >= std::max(begin, std::min(first, other.second) + window);
        };
        const auto second = std::ranges::find_if(rarest, avoids_its_spaces);
        if (second != rarest.end() && second->second != first && second->first < everyday)
            add_anchor(index, second->second);
    }
}

void PhraseFinder::add_anchor(std::size_t phrase, std::size_t offset) {
    for (std::size_t at = offset; at < offset + stride; ++at) {
        const std::uint64_t gram = gram_of(phrases_[phrase], at);
        const std::uint64_t bit = hash_of(gram, bitmap_bits);
        bitmap_[bit / 64] |= 1ULL << (bit % 64);
        buckets_[hash_of(gram, bucket_bits)].push_back(
            {gram, static_cast<std::uint32_t>(phrase), static_cast<std::uint32_t>(at)});
    }
}

void PhraseFinder::verify(std::string_view text, std::size_t at, std::uint64_t gram, std::vector<Hit>& hits) const {
    for (const Anchor& anchor : buckets_[hash_of(gram, bucket_bits)]) {
        if (anchor.gram != gram) continue;
        const std::string_view head = std::string_view(phrases_[anchor.phrase]).substr(0, anchor.offset);
        const std::string_view tail = std::string_view(phrases_[anchor.phrase]).substr(anchor.offset);
        const std::string_view before = text.substr(0, at);
        const std::string_view after = text.substr(at);
        const std::ptrdiff_t forward = spelled(tail.begin(), tail.end(), after.begin(), after.end());
        if (forward < 0) continue;
        const std::ptrdiff_t back = spelled(head.rbegin(), head.rend(), before.rbegin(), before.rend());
        if (back < 0) continue;
        hits.push_back({anchor.phrase, at - static_cast<std::size_t>(back), at + static_cast<std::size_t>(forward)});
    }
}

std::size_t PhraseFinder::find(std::string_view text, std::size_t from, std::size_t to, std::vector<Hit>& hits) const {
    const std::uint64_t* const bitmap = bitmap_.data();
    const char* const bytes = text.data();
    const std::size_t end = std::min(to, text.size() - std::min<std::size_t>(text.size(), 7));
    std::size_t at = from;
    for (; at < end; at += stride) {
        const std::uint64_t gram = gram_at(bytes + at);
        const std::uint64_t bit = hash_of(gram, bitmap_bits);
        if ((bitmap[bit / 64] >> (bit % 64) & 1) != 0) [[unlikely]]
            verify(text, at, gram, hits);
    }
    for (; at < to && at + gram_size <= text.size(); at += stride) verify(text, at, gram_of(text, at), hits);
    return at;
}

}  // namespace cudiag
