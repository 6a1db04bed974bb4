// Where each part of a report folder lies, and the proof that cudiag made it. The folder may hold the user's own files
// too, so a part whose name is taken goes to cudiag-report/ within it, or else to cudiag-report-2/ and so on.
#pragma once

#include "support/system/files.hpp"

namespace cudiag {

// A link counts, even if it leads nowhere.
bool is_taken(const fs::path& path);

// It is there, and is another user's that this one may not look into.
bool is_closed(const fs::path& path);

class Places {
public:
    explicit Places(fs::path root) : root_(std::move(root)) {}

    const fs::path& root() const { return root_; }
    // The root, the folders within it that may hold a part, and last one that does not exist yet.
    std::vector<fs::path> candidates() const;

    // Once made, each of these stays where it is, so all ranks find the same one whatever the user adds or removes.
    fs::path marks() const;
    fs::path processes() const { return place_of_reports("processes"); }
    fs::path earlier() const { return place_of_reports("earlier"); }

    // These throw UserError. A note is a small file among the marks.
    void make(const fs::path& folder) const;
    void note(const std::string& name, const std::string& text = "") const;
    // For a folder that is about to lose the files which prove it to be cudiag's.
    void note_made(const fs::path& folder) const { note(proof_of(folder)); }

    bool has_note(const std::string& name) const { return is_file(marks() / name); }
    void forget(const std::string& name) const;

    // Removes the folders that cudiag made, if they are empty and no other job has marks in them.
    void remove_what_was_made() const;

private:
    fs::path place_of_reports(const char* name) const;
    std::string proof_of(const fs::path& folder) const;

    fs::path root_;
};

}  // namespace cudiag
