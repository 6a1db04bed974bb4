// What the companion learned inside Python about a program's data and memory.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cudiag {

// A `for` loop over one pass of a DataLoader.
struct DataLoop {
    struct Turn {
        std::uint64_t launches_before = 0;
        std::int64_t batch = -1;  // none, once the loop is over
    };

    std::string file, function;
    int first_line = 0, last_line = 0;
    std::vector<Turn> turns;  // the latest, oldest first
};

// A tensor of the program that holds just the values in which a launch's scan found a bad one.
struct ValueSource {
    std::uint64_t launch = 0;
    std::vector<std::int64_t> position;  // of the first bad value, in this tensor's shape
    std::string name;                    // its key in its batch, if it has one
    // Only if a DataLoader made it:
    std::optional<std::int64_t> batch;
    std::int64_t pass = 0;
    std::optional<std::int64_t> sample;
    std::optional<std::int64_t> base_sample;  // in the dataset beneath a Subset
    bool is_in_one_row = false;               // all of its bad values
    bool was_copied = false;                  // to a GPU, before the launch
    bool was_copied_there = false;            // to the very memory that the kernel read
};

struct Holder {
    enum class Kind : std::uint8_t { variable, parameters, gradients, optimizer, buffers, unnamed, outside };

    Kind kind = Kind::variable;
    std::string name;
    std::string function;           // whose variable it is; empty for a global one
    std::uint64_t bytes = 0;        // with those of its graph
    std::uint64_t graph_bytes = 0;  // saved for a backward pass
    std::int64_t tensors = 0;
    std::int64_t passes = 0;      // forward passes that its graph records
    bool is_collection = false;   // a list, or the like
    bool is_in_step = false;      // it lives only as long as a forward or backward pass
    bool is_in_library = false;   // so the user cannot change it
    bool gained_in_loop = false;  // its latest tensors were allocated after the failing line had first run
};

// What PyTorch's allocator had given out on one GPU, when an out-of-memory error ended the program.
struct MemoryCensus {
    int device = -1;
    std::uint64_t allocated = 0;
    std::uint64_t allocated_at_failure = 0;          // with what the error freed on its way up; 0 if not known
    std::vector<Holder> holders;                     // the largest first
    std::map<std::int64_t, std::uint64_t> by_batch;  // what was allocated as some batches of the latest pass began
};

struct Companion {
    std::string unknown_pytorch;  // the version, if that kept it from looking
    std::vector<DataLoop> loops;
    std::vector<ValueSource> sources;
    std::optional<MemoryCensus> census;
};

}  // namespace cudiag
