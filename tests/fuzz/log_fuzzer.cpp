// log_fuzzer ROUNDS SEED TEXT: damages parts of a text full of messages, and takes each through to the renderers.
// It prints how many gave a finding.
#include <array>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

#include "analyzers/log/rules.hpp"
#include "sources/log/log_file.hpp"
#include "sources/log/output_reader.hpp"
#include "tests/fuzz/show.hpp"
#include "tests/tools/memory_file.hpp"

namespace {

using namespace cudiag;
using namespace std::string_view_literals;

constexpr std::array tokens{"\x1b["sv,
                            "\x1b]"sv,
                            "\\u001b["sv,
                            "\\u00"sv,
                            "\\"sv,
                            "&#"sv,
                            "&#x1b;"sv,
                            "&amp;"sv,
                            "\0"sv,
                            "\1"sv,
                            "\2"sv,
                            "\r"sv,
                            "\n"sv,
                            "\n> "sv,
                            "\xc2"sv,
                            "\xf4\x90\x80\x80"sv,
                            "\xff\xfe"sv,
                            "\x1f\x8b"sv,
                            R"({"log":")"sv,
                            R"(\n")"sv,
                            "`"sv,
                            "{0}"sv,
                            "[rank999999]: "sv,
                            "99999999999999999999"sv,
                            "-1"sv,
                            R"("cell_type": "source":)"sv,
                            "----> 3 "sv,
                            "File \"a.py\", line 3, in f\n"sv,
                            "torch 9.9.9+cu999 Tesla K80 "sv};

constexpr std::array openings{""sv,        "\0\0\0"sv, "\xff\xfe"sv, "\xfe\xff"sv, "\xff\xfe\0\0"sv, "\xef\xbb\xbf"sv,
                              "\x1f\x8b"sv};

class Mutator {
public:
    Mutator(std::string corpus, std::uint64_t seed) : corpus_(std::move(corpus)), random_(seed) {}

    std::size_t below(std::size_t limit) { return random_() % limit; }

    std::string next() {
        std::string text = excerpt(1500);
        for (std::size_t changes = below(12); changes > 0; --changes) {
            const std::size_t at = below(text.size() + 1);
            switch (below(5)) {
                case 0: text.insert(at, excerpt(200)); break;
                case 1: text.erase(at, below(40)); break;
                case 2: text.insert(at, 1, static_cast<char>(random_())); break;
                case 3: text.insert(at, below(50) == 0 ? below(600'000) : below(70), " x\n0"[below(4)]); break;
                default: text.insert(at, tokens.at(below(tokens.size())));
            }
        }
        return text;
    }

private:
    std::string excerpt(std::size_t most) { return corpus_.substr(below(corpus_.size()), below(most)); }

    std::string corpus_;
    std::mt19937_64 random_;
};

// Only a file is unpacked and decoded.
void read_as_file(const std::string& bytes) {
    const MemoryFile file(bytes);
    try {
        read_logs({file.path()}, message_rules());
    } catch (const UserError&) {
        return;  // a refusal is a fair answer
    }
}

bool is_diagnosed(std::string_view text, std::size_t piece) {
    const Evidence whole = read_text(text, message_rules());
    OutputReader reader(message_rules());
    for (std::size_t at = 0; at < text.size(); at += piece) reader.add(text.substr(at, piece));
    if (to_json(diagnose(whole)) != to_json(diagnose(evidence_from(reader.finish()))))
        throw std::logic_error("the pieces changed the answer");
    return !report_from_json(show_in_every_format(whole)).findings.empty();
}

}  // namespace

int main(int count, char** arguments) try {
    const std::vector<std::string> words(arguments + 1, arguments + count);
    Mutator mutator((std::ostringstream() << std::ifstream(words.at(2)).rdbuf()).str(), std::stoull(words.at(1)));
    long diagnosed = 0;
    for (long round = std::stol(words.at(0)); round > 0; --round) {
        const std::string text = mutator.next();
        read_as_file(std::string(openings.at(mutator.below(openings.size()))) + text);
        diagnosed += is_diagnosed(text, 1 + mutator.below(900)) ? 1 : 0;
    }
    std::cout << diagnosed << "\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
}
