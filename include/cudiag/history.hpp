// What is remembered of past jobs, and what they show together. docs/sites.md describes the JSON of both.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cudiag {

// A job's stay on one node. Several with the same job, user and host count as one.
struct Stay {
    struct Failure {
        std::string cause, gpu;
    };

    std::int64_t started_ms = 0;
    std::string host, job, user;
    std::string command;            // a hash of it
    std::vector<Failure> failures;  // that arose there, and not in another node's rank
};

struct History {
    struct Count {
        std::string cause, gpu;
        std::uint64_t jobs = 0;
    };

    struct Node {
        std::string host;
        std::uint64_t jobs = 0, failed = 0;
        bool is_suspect = false;
        std::string reason;  // why it is
        std::vector<Count> failures;
    };

    std::vector<Node> nodes;    // the suspect ones first, then by their failures
    std::vector<Count> causes;  // the commonest first
    std::uint64_t jobs = 0, failed = 0;
    std::int64_t first_ms = 0, last_ms = 0;
    std::vector<std::string> notes;
};

}  // namespace cudiag
