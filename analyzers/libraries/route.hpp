// Which file the dynamic loader took, why, and how to make it take another.
#pragma once

#include <string>

#include "analyzers/common/draft.hpp"

namespace cudiag {

std::string folder_of(const LibraryFile& file);

// Its path, with its version where that is known.
std::string describe(const LibraryFile& file);

// Adds the evidence, and the facts `path_source` and `path_entry`.
void describe_route(Draft& draft, const LibraryFile& file);

// Adds the fix that keeps the loader away from the file. False if no setting led to it.
bool suggest_avoiding(Draft& draft, const LibraryFile& file, const Process& process);

// Adds the fix that puts the file's folder first.
void suggest_preferring(Draft& draft, const LibraryFile& file);

}  // namespace cudiag
