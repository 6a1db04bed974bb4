// The code that a module is loaded from: a fat binary, a cubin or PTX text.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sim {

struct Parameter {
    std::size_t offset, size;
};

struct Resources {
    int registers = 32, shared_bytes = 0;
    int launch_bound = 0;               // threads in a block; 0 for none
    std::array<unsigned, 3> cluster{};  // from __cluster_dims__
    bool needs_cluster = false;
};

// A __device__, __constant__ or __managed__ variable.
struct Variable {
    std::size_t size;
    bool is_managed;
    std::string initial_bytes;  // the rest are zero
};

class Image {
public:
    explicit Image(const void* image);

    bool runs_on(int arch) const;

    // Whether all that fits is PTX of a later version than `newest`, which is 90 for 9.0.
    bool needs_newer_ptx(int arch, int newest) const;

    // After either of these, the caller's bytes are not read again.
    void keep_bytes();
    void select(int arch);  // the code that the three below read

    // Nothing if the image has no such kernel.
    std::optional<std::vector<Parameter>> parameters_of(const std::string& kernel) const;
    Resources resources_of(const std::string& kernel) const;
    std::optional<Variable> variable(const std::string& name) const;

    // Empty if it is PTX.
    std::string cubin() const { return unpacked_is_ptx_ ? "" : unpacked_; }

private:
    struct Code {
        bool is_ptx;
        int arch;
        char suffix;  // 'a' for one architecture alone, 'f' for its family
        std::uint64_t flags = 0;
        std::span<const char> bytes;
        std::size_t unpacked_size = 0;
        int ptx_version = 0;

        bool fits(int gpu) const;
    };

    void read_fat_binary(const char* header);
    void unpack(const Code& code);

    std::vector<Code> codes_;
    std::vector<std::shared_ptr<const std::string>> kept_;
    std::string unpacked_;
    bool unpacked_is_ptx_ = false;
};

}  // namespace sim
