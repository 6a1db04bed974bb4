// The report for a bug tracker. Whatever came from the user's program stands in a code block or a code span.
#include <fmt/format.h>

#include <algorithm>

#include "report/masking/posting.hpp"
#include "report/render/outline.hpp"
#include "report/render/render.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// GitHub takes 65,536 characters. The rest is for the words of whoever posts it.
constexpr std::size_t largest_page = 60'000;
constexpr std::size_t longest_line = 2000;
constexpr std::size_t longest_heading = 200;
constexpr std::size_t most_processes = 4;

// Longer than any run of backticks in the text.
std::string fence_for(std::string_view text, std::size_t shortest) {
    std::size_t run = 0;
    for (const char letter : text) {
        run = letter == '`' ? run + 1 : 0;
        shortest = std::max(shortest, run + 1);
    }
    return std::string(shortest, '`');
}

// Escapes would not do: GitHub finds mentions, issue numbers, links and emoji after it has removed them.
std::string inline_text(const std::string& text) {
    static const Pattern plain(R"(\(?[A-Za-z0-9]+(?:[-_'=+]?[A-Za-z0-9]+)*\)?[,;:.]?)"), reference(R"((?i)gh-\d)");
    static const Pattern identifier("`[^`]+`[,;:.]?");
    std::vector<std::string> words = split(cut_to(text, longest_heading), ' ');
    for (std::string& word : words) {
        if (word.empty() || identifier.is_all_of(word) || (plain.is_all_of(word) && !reference.is_in(word))) continue;
        word = fmt::format("{0}{1}{2}{1}{0}", fence_for(word, 1), contains(word, "`") ? " " : "", word);
    }
    return join(words, " ");
}

// The middle goes, so that a diagnosis keeps its headline and its fix.
std::string within(const std::string& text, std::size_t size) {
    std::vector<std::string> lines = split(text, '\n');
    for (std::string& line : lines) line = cut_to(line, std::min(longest_line, size / 3)) + "\n";
    std::size_t head = 0, end = lines.size();
    for (std::size_t used = 0; head < end;) {
        const bool takes_head = head <= 2 * (lines.size() - end);
        used += lines[takes_head ? head : end - 1].size();
        if (used > size) break;
        takes_head ? ++head : --end;
    }
    if (head == end) return join(lines, "");
    return fmt::format("{}... {} left out; see report.json\n{}", join(std::span(lines).first(head), ""),
                       counted(static_cast<std::int64_t>(end - head), "line"), join(std::span(lines).subspan(end), ""));
}

std::string render_block(const Block& block, std::size_t size) {
    const std::string text = within(block.text, block.fold_title.empty() ? 2 * size : size);
    std::string code = fmt::format("{0}text\n{1}{0}\n\n", fence_for(text, 3), text);
    if (block.fold_title.empty()) return code;
    return fmt::format("<details><summary>{}</summary>\n\n{}</details>\n\n", block.fold_title, code);
}

std::string render_page(const Outline& outline, std::size_t block_size) {
    std::string page = "# " + inline_text(outline.title) + "\n\n";
    for (const auto* sections : {&outline.diagnosis, &outline.processes}) {
        for (const Section& section : *sections) {
            if (!section.heading.empty()) page += "## " + inline_text(section.heading) + "\n\n";
            for (const Block& block : section.blocks) page += render_block(block, block_size);
        }
    }
    return page + outline.footer + "\n";
}

}  // namespace

std::string render_markdown(const Report& report, std::string_view own_prose) {
    const Outline outline = outline_of(for_posting(report, most_processes, own_prose));
    // The number of blocks is bounded, so some size fits. Only the longest are cut.
    for (std::size_t block_size = largest_page / 2;; block_size = block_size * 3 / 4) {
        std::string page = render_page(outline, block_size);
        if (page.size() <= largest_page || block_size == 0) return page;
    }
}

}  // namespace cudiag
