#include "cli/run/backlog.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "cli/run/transcript.hpp"

namespace cudiag {
namespace {

std::string assertion(int line) {
    return fmt::format("k.cu:{}: step: block: [0,0,0], thread: [0,0,0] Assertion `i < n` failed.\n", line);
}

std::string filler(std::size_t size) {
    std::string text;
    while (text.size() < size) text += fmt::format("`step` {}\n", text.size());
    return text;
}

constexpr std::size_t capacity = Backlog::capacity;

void add(auto& ring, std::string_view text) {
    std::ranges::copy(text, ring.room().begin());
    ring.commit(text.size());
}

// Checks that each piece is what stood at its place in the text, and gives them all.
std::string kept_of(const std::string& text) {
    Backlog backlog;
    std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): a test repeats
    for (std::size_t at = 0, size = 0; at < text.size(); at += size) {
        size = random() % Backlog::room_size;
        add(backlog, std::string_view(text).substr(at, size));
    }
    std::string kept;
    std::size_t position = 0;
    while (backlog.begin() < backlog.end()) {
        const Backlog::Piece piece = backlog.take();
        position += piece.skipped_before;
        EXPECT_EQ(text.compare(position, piece.text.size(), piece.text), 0);
        position += piece.text.size();
        kept += piece.text;
    }
    EXPECT_EQ(position, text.size());
    return kept;
}

TEST(Backlog, KeepsAllThatFits) {
    for (const std::string& text : {filler(capacity / 2), std::string(capacity - Backlog::room_size, 'x')})
        EXPECT_EQ(kept_of(text).size(), text.size());
}

TEST(Backlog, KeepsTheEndAndAnAssertionAtTheBorderOfTwoPieces) {
    for (std::size_t inside = 0; inside < 80; inside += 13) {
        std::string text = filler(Backlog::piece_size).substr(0, Backlog::piece_size - inside - 1);
        const std::string kept = kept_of(text.append("\n" + assertion(7) + filler(capacity * 5 / 4) + "the end"));
        EXPECT_NE(kept.find(assertion(7)), std::string::npos) << inside;
        EXPECT_TRUE(kept.ends_with("the end"));
    }
}

TEST(Backlog, FindsAnAssertionAtAnyDistanceFromNearMisses) {
    const std::string later = filler(Backlog::piece_size);
    for (std::size_t distance = 0; distance < 1100; ++distance) {
        Backlog backlog;
        add(backlog, "] Assertion'`\n" + std::string(distance, 'x') + "\n" + assertion(7) + later);
        backlog.skip_piece();
        ASSERT_TRUE(backlog.has_excerpts()) << distance;
    }
}

TEST(Backlog, KeepsAnAssertionThatComesByteByByteWhereTheRingWraps) {
    Backlog backlog;
    const std::string line = "\n" + assertion(7) + "\n";
    const auto fill_to = [&](std::size_t end) {
        while (backlog.end() < end) add(backlog, std::string(std::min(end - backlog.end(), Backlog::room_size), 'x'));
    };
    fill_to(capacity - line.find("Assertion"));
    for (const char& byte : line) add(backlog, {&byte, 1});
    fill_to(3 * capacity);
    const Backlog::Piece piece = backlog.take();
    EXPECT_THAT(piece.text, testing::StartsWith(assertion(7)));
    EXPECT_EQ(piece.skipped_before, capacity - assertion(7).find("Assertion"));
}

TEST(Backlog, StaysBoundedInAFloodOfAssertions) {
    std::string text;
    for (int line = 0; text.size() < 3 * capacity; ++line) text += assertion(line);
    const std::string kept = kept_of(text);
    EXPECT_TRUE(kept.starts_with(assertion(0)));
    EXPECT_LT(kept.size(), capacity + (256 << 10));
}

TEST(Transcript, GoesOnAfterItWasAsked) {
    Transcript transcript;
    const std::string second = assertion(2);
    add(transcript, assertion(1) + second.substr(0, 20));
    EXPECT_EQ(transcript.so_far().assertions.size(), 1);
    add(transcript, second.substr(20) + filler(3 * Backlog::piece_size));
    const Output output = transcript.so_far();
    EXPECT_THAT(output.assertions,
                testing::ElementsAre(testing::Field(&Assertion::line, 1), testing::Field(&Assertion::line, 2)));
    EXPECT_EQ(output.unread_bytes, 0);
}

}  // namespace
}  // namespace cudiag
