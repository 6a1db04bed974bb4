// record_fuzzer ROUNDS SEED RECORD...: damages real records and takes each through to the renderers.
// A record is 8 MB of mostly zeros, so changes are aimed at the words in use and not made blindly.
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

#include "cudiag/hash.hpp"
#include "sources/record/evidence.hpp"
#include "support/system/files.hpp"
#include "tests/fuzz/show.hpp"

namespace {

using namespace cudiag;

constexpr std::size_t word = sizeof(std::uint32_t);
constexpr std::size_t arena_start = offsetof(record::Record, arena);

class Mutator {
public:
    Mutator(std::string original, std::uint64_t seed) : original_(std::move(original)), random_(seed) {
        for (std::size_t at = 0; at + word <= original_.size(); at += word) {
            const bool is_near_start = at < offsetof(record::Record, devices);
            if (is_near_start || word_at(at) != 0) (at < arena_start ? fields_ : blobs_).push_back(at);
        }
    }

    std::string next() {
        std::string bytes = original_;
        for (std::size_t changes = 1 + random_() % 12; changes > 0; --changes) {
            const std::size_t at = pick(random_() % 2 == 0 ? fields_ : blobs_);
            const std::array<std::uint32_t, 6> values{0,
                                                      UINT32_MAX,
                                                      INT32_MAX,
                                                      static_cast<std::uint32_t>(random_()),
                                                      word_at(at) ^ 1U << random_() % 32,
                                                      word_at(pick(fields_))};
            std::memcpy(&bytes[at], &values[random_() % values.size()], word);
        }
        if (random_() % 2 == 0) mend_checksums(bytes);
        if (random_() % 8 == 0) bytes.resize(pick(random_() % 2 == 0 ? fields_ : blobs_));
        return bytes;
    }

private:
    std::size_t pick(const std::vector<std::size_t>& places) { return places[random_() % places.size()]; }

    std::uint32_t word_at(std::size_t at) const {
        std::uint32_t value = 0;
        std::memcpy(&value, &original_[at], word);
        return value;
    }

    // Otherwise damaged blobs would all be dropped, and the code behind them never see one.
    void mend_checksums(std::string& bytes) const {
        for (std::size_t at = arena_start + sizeof(record::Blob); at < blobs_.back();) {
            const std::size_t size = word_at(at);
            const auto checksum = static_cast<std::uint32_t>(hash_bytes(&bytes[at + sizeof(record::Blob)], size));
            std::memcpy(&bytes[at + word], &checksum, word);
            at += sizeof(record::Blob) + (size + 8) / 8 * 8;
        }
    }

    std::string original_;
    std::mt19937_64 random_;
    std::vector<std::size_t> fields_, blobs_;
};

bool is_diagnosed(const std::string& bytes, Symbolizer& symbolizer) {
    std::string json;
    try {
        json = show_in_every_format(evidence_from(RecordView(bytes), symbolizer));
    } catch (const UserError&) {
        return false;
    }
    return !report_from_json(json).findings.empty();
}

}  // namespace

int main(int count, char** arguments) try {
    const std::vector<std::string> words(arguments + 1, arguments + count);
    Symbolizer symbolizer;
    for (const std::string& file : std::span(words).subspan(2)) {
        Mutator mutator((std::ostringstream() << std::ifstream(file).rdbuf()).str(), std::stoull(words.at(1)));
        long diagnosed = 0;
        for (long round = std::stol(words.at(0)); round > 0; --round)
            diagnosed += is_diagnosed(mutator.next(), symbolizer) ? 1 : 0;
        std::cout << diagnosed << "\n";
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
}
