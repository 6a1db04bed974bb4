// Small files by which the ranks of a job agree, with no lock: making one is atomic, on NFS too.
#pragma once

#include "cli/folder/places.hpp"
#include "cli/folder/run.hpp"

namespace cudiag {

class Marks {
public:
    Marks(Places places, Run run) : places_(std::move(places)), path_(places_.marks()), run_(std::move(run)) {}

    // True for the first process of a cohort that asks, and when nothing can be written.
    bool claim(const std::string& subject) const;

    // These are not tied to one cohort, whose ranks may have been started by hand.
    void note_failure_in(const std::string& job_id) const;
    bool has_failure_in(const std::string& job_id) const;
    bool has_any_failure() const { return !failures().empty(); }
    void forget_earlier_failures() const;

    void sign_on() const;

    // This rank has stored all that it will.
    void note_end() const;
    bool have_all_ended() const;

    // It had nothing to report. True if none of the others had either.
    bool sign_off() const;

    // Removes this cohort's marks.
    void clear() const;

private:
    fs::path path_of(const std::string& subject) const;
    fs::path own(const std::string& subject) const;
    bool have_all(const std::string& subject) const;
    std::vector<fs::path> failures() const;
    bool make(const fs::path& mark) const;
    bool is_left_over(const fs::path& mark) const;

    Places places_;
    fs::path path_;
    Run run_;
};

}  // namespace cudiag
