// A site's spool: one folder that all users may write to. Each has a private folder in it, with their reports and a
// line for each job.
#pragma once

#include "cudiag/history.hpp"
#include "support/system/files.hpp"

namespace cudiag {

constexpr std::string_view stays_extension = ".jobs";

// From CUDIAG_SPOOL or the site's file; empty if there is none.
fs::path site_spool();

// This user's folder in it, which is made if need be. Empty if there is no spool, or it cannot be used.
const fs::path& own_spool();

// What keeps a spool from serving all users; empty if nothing does.
std::string problem_with_spool();

// A job must not notice if this fails.
void note_in_spool(const Stay& stay);

}  // namespace cudiag
