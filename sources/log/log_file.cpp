#include "sources/log/log_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <rapidjson/encodedstream.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <utility>

#include "sources/log/csv.hpp"
#include "sources/log/output_reader.hpp"
#include "sources/log/wrapping.hpp"
#include "support/system/terminal.hpp"
#include "support/text/letters.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using namespace std::string_view_literals;

constexpr unsigned piece_size = 128 << 10;
constexpr std::size_t sample_size = 16 << 10, form_sample_size = 64 << 10;
// A log that was truncated while it was being written starts with NULs. /dev/zero never gets past them.
constexpr std::size_t most_leading_nuls = 256 << 20;

std::string shown_name(const std::string& path) { return path == "-" ? "the standard input" : path; }

// A log's bytes. zlib passes on a file that is not compressed as it is.
class LogBytes {
public:
    explicit LogBytes(const std::string& path) {
        const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
        if (descriptor < 0) throw UserError(fmt::format("cannot read {}: {}", shown_name(path), error_text()));
        file_.reset(gzdopen(descriptor, "rb"));
        if (!file_) throw std::bad_alloc();
        gzbuffer(file_.get(), piece_size / 4);
    }

    // The next bytes; none at the end.
    std::string_view piece() {
        if (!piece_.empty() || has_ended_) return piece_;
        const int count = gzread(file_.get(), buffer_.data(), piece_size);
        has_ended_ = count <= 0;
        return piece_ = {buffer_.data(), static_cast<std::size_t>(std::max(count, 0))};
    }
    std::string_view take(std::size_t most) {
        const std::string_view taken = piece().substr(0, most);
        piece_.remove_prefix(taken.size());
        return taken;
    }
    bool has_ended() const { return has_ended_; }

    std::string damage() const {
        int code = Z_OK;
        gzerror(file_.get(), &code);
        if (code == Z_OK) return "";
        if (code == Z_ERRNO) return error_text();
        return code == Z_BUF_ERROR ? "the gzip data is cut short" : "the gzip data is damaged";
    }

    // As RapidJSON reads a stream.
    using Ch = char;
    const char* Peek4() { return piece().size() >= 4 ? piece_.data() : nullptr; }
    char Take() { return piece().empty() ? '\0' : take(1).front(); }

private:
    std::unique_ptr<gzFile_s, decltype(&gzclose)> file_{nullptr, gzclose};
    std::string buffer_ = std::string(piece_size, '\0');
    std::string_view piece_;
    bool has_ended_ = false;
};

// RapidJSON tells UTF-8, UTF-16 and UTF-32 apart, with a mark or without. It reads one unit ahead.
void decode(LogBytes& bytes, const std::function<void(std::string_view)>& take) {
    rapidjson::AutoUTFInputStream<unsigned, LogBytes> units(bytes);
    std::string text;
    if (units.GetType() == rapidjson::kUTF8 && !bytes.has_ended()) {
        take(text.assign(1, static_cast<char>(units.Peek())).append(bytes.take(piece_size)));
        while (!bytes.piece().empty()) take(bytes.take(piece_size));
    }
    for (; !bytes.has_ended(); text.clear()) {
        for (unsigned letter = 0; !bytes.has_ended() && text.size() < piece_size;)
            append_letter(text, rapidjson::AutoUTF<unsigned>::Decode(units, &letter) ? letter : replacement_letter);
        take(text);
    }
}

struct LogFileState {
    bool is_empty = true;
    std::string damage;  // why the end could not be read
};

[[noreturn]] void refuse_binary(const std::string& name) {
    throw UserError(name + " is a binary file, not a log; give the text that the program printed");
}

void check_format(std::string_view start, const std::string& name) {
    constexpr auto packers = std::to_array<std::pair<std::string_view, const char*>>(
        {{"\3757zXZ", "xzcat"}, {"\x28\xb5\x2f\xfd", "zstdcat"}, {"BZh91AY", "bzcat"}, {"PK\3\4", "unzip -p"}});
    for (const auto& [magic, command] : packers) {
        if (start.starts_with(magic))
            throw UserError(
                fmt::format("{} is a binary file, packed in a format that cudiag does not read; if it holds "
                            "a log, try: {} FILE | cudiag explain -",
                            name, command));
    }
    if (start.starts_with("\177ELF"))
        throw UserError(name + " is a binary file, not a log; to diagnose a program, start it with cudiag run");
}

void check_is_text(std::string_view start, const std::string& name) {
    const auto is_odd = [](unsigned char byte) {
        return byte < ' ' && "\0\a\b\t\n\f\r\x1b"sv.find(static_cast<char>(byte)) == std::string_view::npos;
    };
    const auto odd = static_cast<std::size_t>(std::ranges::count_if(start, is_odd));
    const std::size_t used = start.size() - static_cast<std::size_t>(std::ranges::count(start, '\0'));
    // Random bytes have 9%. A short log may hold a few.
    const bool has_words = std::ranges::count(start, ' ') > static_cast<std::ptrdiff_t>(odd) / 2;
    if (odd * 20 > used && !has_words) refuse_binary(name);
}

LogFileState read_log_file(const std::string& path, const std::function<void(std::string_view)>& take) {
    const std::string name = shown_name(path);
    LogBytes bytes(path);
    check_format(bytes.piece(), name);
    std::size_t nuls = 0;
    while (bytes.piece().starts_with("\0\0"sv)) {
        nuls += bytes.take(bytes.piece().find_first_not_of('\0') / 2 * 2).size();
        if (nuls > most_leading_nuls) refuse_binary(name);
    }
    LogFileState state;
    decode(bytes, [&](std::string_view text) {
        if (state.is_empty) check_is_text(text.substr(0, sample_size), name);
        state.is_empty = state.is_empty && trim(text).empty();
        take(text);
    });
    state.damage = bytes.damage();
    if (state.is_empty && !state.damage.empty()) throw UserError(fmt::format("cannot read {}: {}", name, state.damage));
    if (state.is_empty && nuls > 0) refuse_binary(name);
    return state;
}

// Undoes what was done to a whole file when it was saved, as far as its first piece shows that.
class SavedForm {
public:
    explicit SavedForm(const MessageRules& rules) : rules_(rules) {}

    std::string_view restored(std::string_view text) {
        if (!std::exchange(is_known_, true)) {
            table_ = CsvFilter::for_file(text.substr(0, form_sample_size));
            if (!table_) wrapping_ = WrapFilter::for_file(text.substr(0, form_sample_size), rules_);
        }
        text_.clear();
        if (table_) table_->add(text, text_);
        if (wrapping_) wrapping_->add(text, text_);
        return table_ || wrapping_ ? text_ : text;
    }

    std::string_view rest() {
        text_.clear();
        if (wrapping_) wrapping_->finish(text_);
        return text_;
    }

private:
    const MessageRules& rules_;
    bool is_known_ = false;
    std::optional<CsvFilter> table_;
    std::optional<WrapFilter> wrapping_;
    std::string text_;
};

}  // namespace

Evidence read_logs(const std::vector<std::string>& paths, const MessageRules& rules) {
    OutputReader reader(rules);
    Progress progress;
    std::vector<std::string> gaps;
    bool are_empty = true;
    for (const std::string& path : paths) {
        const std::string name = shown_name(path);
        const std::string activity = "reading " + name;
        reader.start_file(paths.size() > 1 ? path : "");
        std::uint64_t done = 0;
        SavedForm form(rules);
        const LogFileState state = read_log_file(path, [&](std::string_view text) {
            reader.add(form.restored(text));
            progress.show(activity, done += text.size(), 0);
        });
        reader.add(form.rest());
        if (!state.damage.empty()) gaps.push_back(fmt::format("{} was read only in part: {}", name, state.damage));
        if (state.is_empty) gaps.push_back(name + " is empty");
        are_empty = are_empty && state.is_empty;
    }
    if (are_empty)
        throw UserError(join(gaps, "; ") + "; errors go to stderr, so save both streams: COMMAND > job.log 2>&1");
    Evidence evidence = evidence_from(reader.finish());
    evidence.gaps = std::move(gaps);
    if (file_name(paths.front()).starts_with("slurm-")) evidence.job.scheduler = "slurm";
    return evidence;
}

Evidence read_text(std::string_view text, const MessageRules& rules) {
    OutputReader reader(rules);
    reader.add(text);
    return evidence_from(reader.finish());
}

}  // namespace cudiag
