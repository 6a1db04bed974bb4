// report.json and report.md. Each is cudiag's only while its bytes are ones that cudiag noted before it wrote them.
#pragma once

#include "cli/folder/places.hpp"
#include "cudiag/report.hpp"

namespace cudiag {

class Pages {
public:
    explicit Pages(Places places) : places_(std::move(places)) {}

    // The first folder in which neither name is the user's.
    fs::path place() const;
    // Without reading them, since every rank asks.
    bool exist() const;
    void remove() const;

    // These throw UserError.
    void write(const Report& merged) const;
    // The first releases noted nothing. Their pages are known by the processes that they list, and a copy is kept.
    void adopt_unnoted() const;

private:
    bool is_ours(const fs::path& file) const;
    void remove_from(const fs::path& folder) const;

    Places places_;
};

// Keeps the text among the earlier reports, under a name that its bytes give it. Throws UserError.
void keep_page(const Places& places, const std::string& text, std::string_view extension);

}  // namespace cudiag
