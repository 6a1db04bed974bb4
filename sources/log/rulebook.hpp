// The message rules, made ready for searching, and applied to the text around a phrase.
#pragma once

#include <optional>

#include "cudiag/evidence/output.hpp"
#include "cudiag/message_rules.hpp"
#include "sources/log/passage.hpp"
#include "sources/log/pattern.hpp"
#include "sources/log/phrase_finder.hpp"

namespace cudiag {

// A saved notebook holds the cells' code, which may well mention errors, between these keys. They are the first
// phrases.
enum class NotebookKey : std::uint8_t { cell_type, source, outputs };

struct Rulebook {
    struct Entry {
        const MessageRule& rule;
        LogPattern pattern, unless;
        bool reads_a_code;
        std::vector<LogPattern> details;
    };
    struct ReadingEntry {
        const Reading& reading;
        LogPattern line, before, nearby;
    };
    struct Phrase {
        std::optional<std::size_t> entry;  // none for a notebook's key
        std::string start;                 // what the text must start with, where case matters
    };

    const MessageRules& rules;
    std::vector<Entry> entries;
    std::vector<ReadingEntry> readings;
    std::vector<Phrase> phrases;  // as `finder` numbers them
    PhraseFinder finder;
};

// It is made once, so the rules must last as long as the program.
const Rulebook& rulebook_of(const MessageRules& rules);

// What identifies the message: its values, its status and its rank. Nothing if the rule does not apply.
std::optional<Message> recognise(const Rulebook& book, std::size_t entry, const Passage& passage);

// Adds the quote, the call, the figures, the details and the readings that apply, which only a message's first time
// needs.
void describe(const Rulebook& book, std::size_t entry, Message& message, const Passage& passage);

}  // namespace cudiag
