// The flight records of one job, as its ranks.
#pragma once

#include "cudiag/evidence.hpp"

namespace cudiag {

// Removes from `paths` the flight records, and the folders that hold any, and returns the records' files.
std::vector<std::string> take_flight_records(std::vector<std::string>& paths);

// Fills in `flight_records`. A file that cannot be read is a gap, unless it names code or none can be: that throws
// UserError.
void read_flight_records(const std::vector<std::string>& files, Evidence& evidence);

}  // namespace cudiag
