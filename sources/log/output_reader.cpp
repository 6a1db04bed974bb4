#include "sources/log/output_reader.hpp"

#include <algorithm>

#include "names/archs.hpp"
#include "names/versions.hpp"
#include "sources/log/ending.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t tail_size = 64 << 10;
constexpr std::size_t largest_text = 512 << 10;
constexpr std::size_t scan_step = 64 << 10;
constexpr std::size_t longest_phrase = 2 << 10;  // with the blanks of a wrapped line
constexpr std::size_t end_size = 16 << 10;

std::string stated(const std::vector<Message>& messages, const Setting& setting, const std::string& name) {
    return setting.stated_in.contains(name) ? messages[setting.stated_in.at(name)].values.at(name) : "";
}

bool shows_windows(const Message& message) {
    static const Pattern path(R"(\b[A-Z]:[\\/]\w|\w\.dll\b|\\site-packages\\|WinError)");
    return path.is_in(message.quote) ||
           std::ranges::any_of(message.site.python, [](const Frame& frame) { return path.is_in(frame.file); });
}

// What the values in the messages say of the program, its job and its machine.
Setting setting_in(const std::vector<Message>& messages) {
    Setting setting;
    for (std::size_t index = 0; index < messages.size(); ++index) {
        if (shows_windows(messages[index])) setting.stated_in.emplace("windows", index);
        // A complaint about one GPU counts for more than a list of all of them.
        const bool is_complaint = messages[index].rule->meaning.role <= Role::hint;
        for (const auto& [name, value] : messages[index].values) {
            if (messages[index].clues.contains(quoted_clue) && !is_complaint) continue;
            if (!setting.stated_in.contains(name) || (is_complaint && (name == "gpu" || name == "arch")))
                setting.stated_in[name] = index;
        }
    }
    setting.build_tag = stated(messages, setting, "tag");
    const int tag = small_number(setting.build_tag);
    setting.build_cuda =
        tag != 0 ? tag / 10 * 1000 + tag % 10 * 10 : parse_cuda_version(stated(messages, setting, "build_cuda"));
    setting.archs = split(stated(messages, setting, "archs"), ' ');
    std::erase_if(setting.archs, [](const std::string& word) { return arch_number(word) == 0; });
    return setting;
}

// In the order of their ranks. Each has one communicator, with the counts that it gave first.
std::vector<Member> ranks_in(const std::vector<Message>& messages) {
    std::map<int, Member> by_rank;
    for (const Message& message : messages) {
        const auto enqueued = parse_integer(text_named(message.values, "enqueued"));
        if (!message.rank || !enqueued) continue;
        const Communicator communicator{
            .id = "log",
            .rank = *message.rank,
            .enqueued = *enqueued,
            .completed = parse_integer(text_named(message.values, "completed")).value_or(0)};
        by_rank.emplace(*message.rank, Member{.host = message.host,
                                              .rank = message.rank,
                                              .job = {.communicators = {communicator}},
                                              .printed_at = message.position});
    }
    std::vector<Member> members;
    for (auto& [rank, member] : by_rank) {
        member.job.communicators.front().size = static_cast<int>(by_rank.size());
        members.push_back(std::move(member));
    }
    return members;
}

}  // namespace

void OutputReader::add(std::string_view bytes) {
    constexpr std::size_t lookahead = end_size;
    static_assert(lookahead >= MessageList::context_after + longest_phrase);
    static_assert(tail_size >= MessageList::context_before + longest_phrase);
    for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), scan_step))) {
        filter_.add(bytes.substr(0, scan_step), text_);
        while (text_.size() >= scanned_ + scan_step + lookahead) scan(scanned_ + scan_step);
        if (text_.size() < largest_text) continue;
        const std::size_t old = scanned_ - tail_size;
        line_at(old);
        text_.erase(0, old);
        dropped_ += old;
        scanned_ -= old;
        counted_ = 0;
    }
}

void OutputReader::scan(std::size_t end) {
    const Rulebook& book = rulebook_of(rules_);
    hits_.clear();
    scanned_ = book.finder.find(text_, scanned_, end, hits_);
    seen_up_to_.resize(book.entries.size());
    messages_.allowance().add_step();
    for (const PhraseFinder::Hit& hit : hits_) take(book, hit);
}

void OutputReader::take(const Rulebook& book, const PhraseFinder::Hit& hit) {
    const auto& [entry, start] = book.phrases[hit.phrase];
    if (!entry) {
        const auto key = static_cast<NotebookKey>(hit.phrase);
        is_notebook_ = is_notebook_ || key == NotebookKey::cell_type;
        is_in_cell_source_ = is_notebook_ && key == NotebookKey::source;
        return;
    }
    if (!std::string_view(text_).substr(hit.begin).starts_with(start)) return;
    // A phrase may be found twice, and a rule's phrases may overlap.
    if (is_in_cell_source_ || dropped_ + hit.begin < seen_up_to_[*entry]) return;
    seen_up_to_[*entry] = dropped_ + hit.end;
    messages_.add({book, *entry, text_, hit.begin, hit.end, dropped_ + hit.begin, line_at(hit.begin)});
}

std::uint64_t OutputReader::line_at(std::size_t offset) {
    const std::size_t first = std::min(offset, counted_);
    const std::string_view between = std::string_view(text_).substr(first, std::max(offset, counted_) - first);
    const std::uint64_t lines = count_breaks(between);
    line_ = offset < counted_ ? line_ - lines : line_ + lines;
    counted_ = offset;
    return line_;
}

void OutputReader::finish_file(bool is_the_end) {
    filter_.finish(text_);
    if (text_.size() > scanned_ + end_size) scan(text_.size() - end_size);
    if (is_the_end) messages_.allowance().add_for_end();
    if (!text_.empty()) scan(text_.size());  // a silent program does not pay for preparing the rules
    messages_.end_file(tail(text_, MessageList::context_before), dropped_ + text_.size());
}

void OutputReader::drop_text(bool is_the_end) {
    finish_file(is_the_end);
    line_at(text_.size());
    dropped_ += text_.size();
    text_.clear();
    scanned_ = counted_ = 0;
}

void OutputReader::skip(std::uint64_t bytes) {
    drop_text(false);
    dropped_ += bytes;
    skipped_ += bytes;
}

void OutputReader::start_file(std::string name) {
    drop_text(true);
    messages_.start_file(std::move(name));
    line_ = 1;
    is_notebook_ = is_in_cell_source_ = false;
}

Output OutputReader::finish() {
    finish_file(true);
    Output output{.unread_bytes = skipped_};
    messages_.move_into(output);
    output.setting = setting_in(output.messages);
    output.ranks = ranks_in(output.messages);
    read_ending(tail(text_, tail_size), dropped_ + text_.size(), output);
    return output;
}

Evidence evidence_from(Output output) {
    const auto value = [&](const char* name) { return stated(output.messages, output.setting, name); };
    Evidence evidence;
    std::string digits = value("arch");
    std::erase(digits, '.');
    const Gpu gpu{.name = value("gpu"), .arch = digits.empty() ? arch_of_model(value("gpu")) : small_number(digits)};
    if (!gpu.name.empty() || gpu.arch != 0) evidence.machine.visible = std::vector{gpu};
    evidence.machine.platform = value("arm").empty() ? "x86_64" : "aarch64";
    evidence.machine.driver_version = parse_cuda_version(value("driver_cuda"));
    evidence.process.pytorch_version = value("torch_version");
    evidence.job.scheduler = lowered(value("scheduler"));
    if (!value("container").empty()) evidence.machine.host = Host{.container = "docker"};
    for (const Message& message : output.messages) {
        if (message.values.contains("package")) evidence.process.packages[lowered(message.values.at("package"))];
    }
    evidence.job.world_size = small_number(value("world_size"));
    output.is_given_log = true;
    evidence.output = std::move(output);
    return evidence;
}

}  // namespace cudiag
