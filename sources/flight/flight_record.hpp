// One rank's dump of PyTorch's flight recorder.
#pragma once

#include <map>

#include "cudiag/evidence/job.hpp"

namespace cudiag {

struct FlightRecord {
    std::vector<Communicator> communicators;    // the groups that it has entries of, by their names
    std::map<std::string, std::string> groups;  // all that it belongs to, with the list of their ranks
    std::vector<std::int64_t> idle_counts;      // how far the groups came that no entry names
    bool is_gloo = false;
};

bool is_pickle(std::string_view start);
bool is_flight_json(std::string_view start);

// Throws UserError.
FlightRecord parse_flight_record(std::string_view bytes);

}  // namespace cudiag
