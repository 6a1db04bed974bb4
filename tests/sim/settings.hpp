// The simulated machine, as scripts/with-sim describes it in CUDA_SIM_* variables.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace sim {

inline std::string setting(const std::string& name, const char* fallback = "") {
    const char* value = std::getenv(("CUDA_SIM_" + name).c_str());
    return value != nullptr && *value != '\0' ? value : fallback;
}

inline std::vector<std::string> split(const std::string& text, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
    return parts;
}

// Behaviour that differs between CUDA versions, or that NVIDIA does not document. docs/simulator.md lists them.
inline bool has_quirk(const std::string& name) {
    const auto quirks = split(setting("QUIRKS"), ',');
    return std::find(quirks.begin(), quirks.end(), name) != quirks.end();
}

inline int driver_version() { return std::stoi(setting("DRIVER_VERSION", "13000")); }

// The newest version of the PTX language that the driver compiles, from the PTX manual's release notes: 87 for 8.7.
inline int newest_ptx() {
    const int minor = driver_version() % 1000 / 10;
    const int major = driver_version() / 1000 - 4;
    return major * 10 + (major == 8 && minor >= 6 ? minor - 1 : minor);
}

// What is wrong with the driver; `scripts/with-sim --help` lists the states.
inline bool driver_is(const std::string& state) { return setting("DRIVER_STATE") == state; }

inline bool uses_mps() { return setting("MPS") == "1"; }

// Another process, which has a context on every GPU or on one.
struct Holder {
    unsigned pid;
    std::string name;
    std::size_t bytes;
    int gpu;  // -1 for all
};

inline std::vector<Holder> holders() {
    std::vector<Holder> all;
    for (const std::string& holder : split(setting("HOLDERS"), ',')) {
        const auto parts = split(holder, ':');
        all.push_back({static_cast<unsigned>(std::stoul(parts.at(0))), parts.at(1), std::stoull(parts.at(2)),
                       std::stoi(parts.at(3))});
    }
    return all;
}

// Numbered as in cuda.h and nvml.h.
enum ComputeMode { shared_mode = 0, prohibited_mode = 2, exclusive_mode = 3 };

inline ComputeMode compute_mode() {
    if (setting("COMPUTE_MODE") == "exclusive") return exclusive_mode;
    return setting("COMPUTE_MODE") == "prohibited" ? prohibited_mode : shared_mode;
}

struct Gpu {
    int index;  // as nvidia-smi counts
    int arch;   // 80 for sm_80
    std::size_t memory;

    std::string name() const { return "Simulated sm_" + std::to_string(arch); }

    std::vector<Holder> other_processes() const {
        std::vector<Holder> here;
        for (const Holder& holder : holders()) {
            if (holder.gpu < 0 || holder.gpu == index) here.push_back(holder);
        }
        return here;
    }

    // The part of `memory` that this process cannot have.
    std::size_t held_by_others() const {
        std::size_t bytes = 0;
        for (const Holder& holder : other_processes()) bytes += holder.bytes;
        return std::min(bytes, memory);
    }

    std::array<std::uint8_t, 16> uuid() const {
        std::array<std::uint8_t, 16> bytes{};
        bytes.fill(static_cast<std::uint8_t>(0xa0 + index));
        return bytes;
    }

    std::string uuid_text() const {
        std::string text = "GPU";
        for (std::size_t at = 0; at < uuid().size(); ++at) {
            if (at == 0 || at == 4 || at == 6 || at == 8 || at == 10) text += '-';
            for (const int shift : {4, 0}) text += "0123456789abcdef"[uuid()[at] >> shift & 15];
        }
        return text;
    }
};

inline std::vector<Gpu> installed_gpus() {
    std::vector<Gpu> gpus;
    for (const std::string& arch : split(setting("GPUS", "sm_80"), ',')) {
        if (arch == "none") break;
        gpus.push_back(
            {static_cast<int>(gpus.size()), std::stoi(arch.substr(3)), std::stoull(setting("MEMORY", "8589934592"))});
    }
    return gpus;
}

}  // namespace sim
