// A record, as evidence.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/binary/symbolizer.hpp"
#include "sources/record/view.hpp"

namespace cudiag {

// Also reads the binaries and sources that the record names, so it belongs on the machine that wrote it.
Evidence evidence_from(const RecordView& view, Symbolizer& symbolizer);

// Without the launches and failures, whose stacks take long to name.
Evidence brief_evidence_from(const RecordView& view, Symbolizer& symbolizer);

}  // namespace cudiag
