// What the user has said is their code, or is not.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudiag {

class OwnCode {
public:
    static constexpr const char* variable_name = "CUDIAG_USER_CODE";

    // Packages and absolute folders, with commas between them. A minus before one says that it is not theirs.
    explicit OwnCode(std::string_view list = {});

    // As this process's variable has it.
    static OwnCode from_environment();

    // Nothing if no entry covers the file. Of several, the last counts.
    std::optional<bool> says_of(const std::string& file) const;

private:
    struct Entry {
        std::string path;
        bool is_theirs;
    };

    std::vector<Entry> entries_;
};

}  // namespace cudiag
