// The GPU core dump that belongs to a record.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/record/view.hpp"

namespace cudiag {

// Nothing if the driver has written none for this process.
std::optional<fs::path> dump_of(const record::Header& header);

// It was aborted, and its dump would have gone to a pipe or to no folder.
bool has_lost_dump(const record::Header& header);

// Nothing if it has no exception, or cannot be read, which `gaps` then says.
std::optional<Dump> read_dump_of(const RecordView& view, std::vector<std::string>& gaps);

// The record's calls must have been read.
void join_dump(const RecordView& view, Dump dump, Evidence& evidence);

// Of the dumps in `folder` whose place cudiag chose and whose record is gone, keeps the newest, and as many more from
// the last three days as fit into 512 MiB.
void remove_old_dumps(const fs::path& folder);

}  // namespace cudiag
