// The JSON that passes between cudiag and Jupyter.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudiag {

// What one cell's diagnosis leaves for the next.
struct CellMemory {
    std::uint64_t failures_seen = 0;
    std::string broken_in;  // the cell whose fault killed the context
    int broken_with = 0;    // its status
};

// A cell's code, which Python knows by the name of a file that does not exist.
struct CellSource {
    std::string file, label;
    std::vector<std::string> lines;
};

struct Cell {
    std::string name;
    std::string output;
    std::string traceback;  // empty if it succeeded
    bool has_shim = false;
    std::string record;  // empty until the shim has made one
    std::vector<CellSource> sources;
};

// python/cudiag/_notebook.py writes the request and reads the answer.
struct CellRequest {
    Cell cell;
    CellMemory memory;
};

struct CellAnswer {
    std::string text;
    CellMemory memory;
};

// Throws UserError if the text is not JSON.
CellRequest cell_request_from_json(std::string_view text);
std::string to_json(const CellAnswer& answer);

// Jupyter's kernel.json.
struct KernelSpec {
    std::vector<std::string> command;
    std::string display_name, language;
    std::map<std::string, std::string> variables;
    std::map<std::string, bool> abilities;
};

std::string to_json(const KernelSpec& kernel);
// Nothing if the text is no JSON object.
std::optional<KernelSpec> kernel_spec_from_json(std::string_view text);

}  // namespace cudiag
