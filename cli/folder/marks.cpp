#include "cli/folder/marks.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

constexpr const char* failed = "failed-";
constexpr const char* ended = "ended-";
constexpr const char* healthy = "healthy-";
constexpr std::size_t largest_mark = 256;

std::string rank_of(const Run& run) { return std::to_string(run.cohort ? run.cohort->rank : 0); }

}  // namespace

fs::path Marks::path_of(const std::string& subject) const { return path_ / (run_.tag() + "-" + subject); }

fs::path Marks::own(const std::string& subject) const { return path_of(subject + rank_of(run_)); }

bool Marks::have_all(const std::string& subject) const {
    const std::string prefix = path_of(subject);
    const auto is_one = [&](const fs::path& mark) { return mark.native().starts_with(prefix); };
    return run_.cohort && std::ranges::count_if(entries_of(path_), is_one) >= run_.cohort->size;
}

// False only if it is there already.
bool Marks::make(const fs::path& mark) const {
    try {
        if (!is_taken(path_) && is_taken(places_.root())) places_.make(path_);
    } catch (const UserError&) {
        return true;
    }
    const Descriptor made(open(mark.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!made.is_open()) return errno != EEXIST;
    write_all(made.get(), rank_of(run_) + " " + run_.name());
    return true;
}

// An earlier cohort of the same name must not silence this one. A wrong clock only costs a repeat.
bool Marks::is_left_over(const fs::path& mark) const {
    if (!run_.cohort) return false;
    if (!run_.cohort->is_unique && modified_ms(mark) < run_.started_ms) return true;
    try {
        const std::vector<std::string> maker = split(read_file(mark, largest_mark), ' ');
        return maker.size() == 2 && maker[0] == rank_of(run_) && maker[1] != run_.name();
    } catch (const UserError&) {
        return true;
    }
}

bool Marks::claim(const std::string& subject) const {
    const fs::path mark = path_of(short_hash(subject));
    return make(mark) || (is_left_over(mark) && unlink(mark.c_str()) == 0 && make(mark));
}

void Marks::note_failure_in(const std::string& job_id) const {
    const fs::path mark = path_ / (failed + short_hash(job_id));
    if (!make(mark)) utimensat(AT_FDCWD, mark.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
}

bool Marks::has_failure_in(const std::string& job_id) const { return is_file(path_ / (failed + short_hash(job_id))); }

std::vector<fs::path> Marks::failures() const {
    static const Pattern name(fmt::format("{}[0-9a-f]{{8}}", failed));
    std::vector<fs::path> marks = entries_of(path_);
    std::erase_if(marks, [](const fs::path& mark) { return !name.is_all_of(mark.filename().native()); });
    return marks;
}

void Marks::forget_earlier_failures() const {
    for (const fs::path& mark : failures()) {
        if (modified_ms(mark) <= run_.fresh_from_ms) unlink(mark.c_str());
    }
}

void Marks::sign_on() const {
    for (const char* subject : {ended, healthy}) unlink(own(subject).c_str());
}

void Marks::note_end() const {
    if (run_.cohort) make(own(ended));
}

bool Marks::have_all_ended() const { return have_all(ended); }

bool Marks::sign_off() const {
    make(own(healthy));
    return have_all(healthy);
}

void Marks::clear() const {
    const std::string prefix = path_of("");
    for (const fs::path& mark : entries_of(path_)) {
        if (mark.native().starts_with(prefix)) unlink(mark.c_str());
    }
}

}  // namespace cudiag
