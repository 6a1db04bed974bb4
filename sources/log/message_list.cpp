#include "sources/log/message_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "names/statuses.hpp"
#include "sources/log/figures.hpp"
#include "sources/log/progress.hpp"
#include "sources/log/traceback.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_kinds_of_rule = 32;
constexpr std::size_t most_kinds = 512;  // but every rule may have one
constexpr std::size_t most_messages = 8192;
constexpr std::size_t most_ranks_with_site = 4;
constexpr std::uint64_t most_tries_for_site = 4;

constexpr std::size_t shape_count = 4096;
constexpr std::uint64_t repeats_read = 32;  // after these, a shape is read once in a while, and else only counted
constexpr std::uint64_t repeats_read_in_vain = 4;  // for a shape that is no message
constexpr std::uint64_t reading_interval = 8192;

constexpr std::size_t last_words = 1024;  // of the whole text, and always read

constexpr std::size_t near = 1200;  // holds a message's own line
constexpr std::size_t nearby_bytes = 3000;

// The first number that is short enough to be a status.
std::uint64_t first_code(std::string_view text) {
    for (const char* at = text.data(); at < text.data() + text.size(); ++at) {
        std::uint64_t code = 0;
        if (at > text.data() && at[-1] != ' ' && at[-1] != '(' && at[-1] != '=' && at[-1] != 'x') continue;
        if (std::from_chars(at, text.data() + text.size(), code).ec == std::errc()) return code < 1000 ? code : 0;
    }
    return 0;
}

// A hash of the line around the phrase in which all digits are alike, but for those of a code.
std::uint64_t shape_of(const Sighting& sighting) {
    constexpr std::uint64_t ones = 0x0101010101010101;
    std::string_view before = sighting.text.substr(0, sighting.begin);
    before.remove_prefix(before.size() - std::min<std::size_t>(before.size(), 48));
    if (const void* newline = memrchr(before.data(), '\n', before.size()))
        before.remove_prefix(static_cast<std::size_t>(static_cast<const char*>(newline) - before.data()));
    const std::string_view after = sighting.text.substr(sighting.end, 96);
    const char* const end = after.data() + std::min(after.find('\n'), after.size());
    std::uint64_t hash = sighting.entry + 1;
    if (sighting.book.entries[sighting.entry].reads_a_code) hash |= first_code(after.substr(0, 32)) << 32;
    for (const char* at = before.data(); at + sizeof hash <= end; at += sizeof hash) {
        std::uint64_t word = 0;
        std::memcpy(&word, at, sizeof word);
        const std::uint64_t digits = ~word >> 6 & word >> 4 & ones;  // 0x30 to 0x3f
        hash = (hash ^ (word & ~(digits * 0xf))) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

std::string kind_of(const Message& message) {
    std::string kind = fmt::format("{} {}", fmt::ptr(message.rule), message.status ? message.status->name : "");
    for (const auto& [name, value] : message.values) kind += "\n" + value;
    for (const auto& [name, words] : message.clues) kind += "\n" + name;
    if (const auto& assertion = message.assertion)
        kind += fmt::format("\n{}\n{}\n{}", assertion->line, assertion->function, assertion->condition);
    return kind;
}

Passage around(const Sighting& sighting, std::size_t before, std::size_t after) {
    return {sighting.text, sighting.begin, sighting.end, before, after};
}

void look_for_site(Message& message, const Sighting& sighting) {
    if (message.rule->meaning.role > Role::warning || message.rule->is_in_kernel || !message.site.python.empty())
        return;
    Site site = site_in(around(sighting, MessageList::context_before, MessageList::context_after), message.rank);
    // A kernel's assertion is printed whenever the host next waits, even in the middle of a traceback.
    if (message.assertion && !site.python.empty())
        site = {.user = site.native.empty() ? std::nullopt : std::optional(site.native.front())};
    if (!site.python.empty() || !message.site.user) message.site = std::move(site);
}

}  // namespace

void MessageList::start_file(std::string name) {
    file_ = std::move(name);
    shapes_.clear();
}

void MessageList::end_file(std::string_view tail, std::uint64_t end) {
    if (!messages_.empty()) add_progress(tail, end, file_, progress_);
}

void MessageList::add(const Sighting& sighting) {
    const Role role = sighting.book.entries[sighting.entry].rule.meaning.role;
    const bool is_fact = role == Role::fact;
    const bool may_read = allowance_.has(sighting.entry, is_fact) || sighting.text.size() - sighting.end < last_words;
    if (is_fact && !may_read) return;
    shapes_.resize(shape_count);
    const std::uint64_t hash = shape_of(sighting);
    Shape& shape = shapes_[hash % shape_count];
    if (shape.hash != hash) shape = {hash};
    ++shape.repeats;
    const bool is_due = shape.repeats <= (shape.message != none && !is_fact ? repeats_read : repeats_read_in_vain) ||
                        shape.repeats % reading_interval == 0;
    if (is_due && !may_read) {
        has_dropped_ = has_dropped_ || (shape.repeats == 1 && role == Role::error);
        --shape.repeats;
    } else if (is_due) {
        const Outcome outcome = read(sighting);
        shape.message = outcome.message;
        if (outcome.is_news) {
            shape.repeats = 0;
            allowance_.reward(sighting.entry);
        } else {
            allowance_.spend(sighting.entry, is_fact);
        }
    }
    if (shape.message == none) return;
    ++messages_[shape.message].count;
    messages_[shape.message].last_position = sighting.position;
}

bool MessageList::has_room(const Message& message, std::size_t ranks_so_far) const {
    if (!kinds_of_rule_.contains(message.rule)) return true;
    if (messages_.size() >= most_messages) return false;
    return ranks_so_far > 0 ||
           (kinds_of_rule_.at(message.rule) < most_kinds_of_rule && ranks_of_kind_.size() < most_kinds);
}

MessageList::Outcome MessageList::read(const Sighting& sighting) {
    const Passage passage = around(sighting, near, near);
    std::optional<Message> message = recognise(sighting.book, sighting.entry, passage);
    if (!message) return {};
    const std::string kind = kind_of(*message);
    const std::pair identity(kind + "\n" + file_, message->rank);
    if (const auto known = by_identity_.find(identity); known != by_identity_.end()) {
        Message& first = messages_[known->second];
        if (first.count < most_tries_for_site && ranks_of_kind_[kind] <= most_ranks_with_site)
            look_for_site(first, sighting);
        if (first.memory) last_figures_ = read_figures(passage).value_or(*last_figures_);
        return {known->second};
    }
    const auto ranks = ranks_of_kind_.find(kind);
    if (!has_room(*message, ranks != ranks_of_kind_.end() ? ranks->second : 0)) {
        has_dropped_ = has_dropped_ || message->rule->meaning.role < Role::hint;
        return {};
    }
    if (ranks == ranks_of_kind_.end()) ++kinds_of_rule_[message->rule];
    message->file = file_;
    message->line = sighting.line;
    message->position = sighting.position;
    message->count = 0;
    describe(sighting.book, sighting.entry, *message, around(sighting, nearby_bytes, nearby_bytes));
    if (++ranks_of_kind_[kind] <= most_ranks_with_site) {
        look_for_site(*message, sighting);
        const Role role = message->rule->meaning.role;
        if (!messages_.empty() && (role <= Role::wrapper || role >= Role::exception))
            add_progress(tail(sighting.text.substr(0, sighting.begin), context_before), sighting.position, file_,
                         progress_);
    }
    if (message->memory) last_figures_ = message->memory;
    by_identity_.emplace(identity, messages_.size());
    messages_.push_back(std::move(*message));
    return {messages_.size() - 1, true};
}

void MessageList::move_into(Output& output) {
    std::ranges::stable_sort(messages_, {}, &Message::position);
    for (const Message& message : messages_) {
        if (message.rule->name == diagnosis_rule) output.holds_diagnosis = true;
        if (!message.assertion) continue;
        const Assertion& found = *message.assertion;
        auto known = std::ranges::find_if(output.assertions, [&](const Assertion& one) {
            return one.line == found.line && one.condition == found.condition && one.function == found.function;
        });
        if (known == output.assertions.end()) (known = output.assertions.insert(known, found))->count = 0;
        known->count += message.count;
    }
    output.messages = std::move(messages_);
    output.progress = std::move(progress_);
    output.out_of_memory = last_figures_;
    output.messages_were_dropped = has_dropped_;
    *this = {};
}

}  // namespace cudiag
