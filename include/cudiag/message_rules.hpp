// What to look for in a text, and what it would mean. The analyzers own the rules; the log source applies their
// patterns.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cudiag/confidence.hpp"

namespace cudiag {

enum class Role : std::uint8_t {
    error,      // names a fault
    symptom,    // a failure with many causes, which any error accounts for
    wrapper,    // says only that something failed, which even a symptom accounts for
    warning,    // names a fault that the program may have survived
    hint,       // harmless alone, but may account for a failure
    fact,       // a version, a GPU, a setting
    exception,  // a failure that is not CUDA's
    ending,     // how a process or the job ended, which says nothing of CUDA
    ignored,
};

struct Meaning {
    Role role = Role::error;
    std::vector<std::string> causes;  // likeliest first
    Confidence confidence = Confidence::likely;
    std::vector<std::string> explains;  // causes that are only its consequences; "*" is all
    std::string says, why;
    std::vector<std::string> fixes;  // sentences, or keys of the first cause's
    std::string decide;
};

struct MessageRule {
    std::string name;
    std::vector<std::string> phrases;
    std::string pattern, unless;
    bool needs_gpu_word = false;
    std::string status;
    Meaning meaning;
    bool match_case = false;
    bool gives_figures = false;        // of memory
    bool is_in_kernel = false;         // a tool saw the fault where it happened
    std::vector<std::string> details;  // patterns for further values, in the text from the phrase on
    std::vector<std::string> tells;    // lines of evidence from them, whichever reading applies
};

// Another meaning for a message, when the text around it matches.
struct Reading {
    std::string name;
    std::vector<std::string> of;  // names of rules or of statuses
    std::string line, before, nearby;
    std::string given;  // the name of a value that the text must state somewhere
    Meaning meaning;
};

struct MessageRules {
    std::vector<MessageRule> messages;
    std::vector<Reading> readings;
    std::vector<std::string> assertion_conditions;  // parts of those that only kernels have
    std::set<std::string> memory_statuses;          // by name: a message with one of these may give figures
};

// Names that the source and the analyzers agree on.
constexpr std::string_view assertion_rule = "assertion";
constexpr std::string_view diagnosis_rule = "diagnosis";  // one that cudiag printed
constexpr std::string_view finish_rule = "finished";
constexpr const char* handled_clue = "handled";
constexpr const char* going_on_clue = "going on";  // says one of the next lines
constexpr const char* survived_clue = "survived";  // says the record of the process
constexpr const char* warned_clue = "warned";
constexpr const char* raised_clue = "raised";  // it is the text of an exception or an abort
constexpr const char* quoted_clue = "quoted";  // within a sentence of whoever posted the text
constexpr const char* number_clue = "number";  // the status was given by its number alone

}  // namespace cudiag
