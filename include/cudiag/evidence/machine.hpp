// The GPUs, the driver, and the code that was built for them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cudiag/evidence/site.hpp"

namespace cudiag {

// One fat binary, and the file that holds it.
struct GpuCode {
    enum class Owner : std::uint8_t { user, pytorch, nvidia, package };

    std::string binary;
    std::vector<std::string> archs;  // sm_80, compute_90; empty if they could not be read
    Owner owner = Owner::user;
    std::string package, version;  // torch, 2.11.0+cu130
    int ptx_version = 0;           // of the PTX language: 87 for 8.7; 0 with no PTX
};

enum class ComputeMode : std::uint8_t { unknown, shared, exclusive, prohibited };

// What the driver says that a GPU needs, in the order of NVML's numbers.
enum class Recovery : std::uint8_t { none, reset, reboot, drain_peers, drain_and_reset };

struct Gpu {
    std::string name, uuid;
    int arch = 0;  // 80 for sm_80; 0 if not known
    bool uses_mps = false;

    // Only NVML gives the rest.
    std::string bus;  // 0000:3b:00, as the kernel's log names it
    std::uint64_t memory_bytes = 0;
    ComputeMode mode = ComputeMode::unknown;
    std::uint64_t uncorrected_errors = 0;  // of its memory, since the driver was loaded
    bool is_lost = false;                  // it no longer answers
    std::optional<Recovery> recovery;
    bool awaits_remapping = false, has_failed_remapping = false;  // of a faulty row of its memory
};

// A process that has a context on a GPU.
struct GpuProcess {
    std::string gpu_uuid;
    int pid = 0;
    std::string name;
    std::optional<std::uint64_t> used_bytes;
    bool has_foreign_id = false;  // in a container: the pid is the host's, and the name unknown

    bool is(int local_pid) const { return !has_foreign_id && pid == local_pid; }
};

// A GPU error in the kernel's log.
struct Xid {
    int code = 0;
    std::string bus;
    int pid = 0;  // 0 if the line names none, or names it as a container's host does
    std::int64_t seconds_ago = 0;
    std::string line;
    bool is_of_switch = false;  // an SXid, whose codes are others
    bool precedes_driver_load = false;
};

// What the operating system says of NVIDIA's driver, whatever its libraries do.
struct Host {
    std::string container;                     // docker, podman, apptainer or kubernetes; empty for none
    std::optional<int> pci_gpus;               // NVIDIA's, on the PCI bus
    std::string module_version;                // of the loaded kernel module; empty if none is seen
    std::optional<bool> has_uvm_module;        // nvidia_uvm
    std::vector<std::string> missing_devices;  // of the files in /dev that CUDA opens
    std::vector<std::string> denied_devices;
    int switches = 0;  // NVSwitch chips, which need the fabric manager
    int suspends = 0;  // since boot
    // Buses, as in Gpu.
    std::vector<std::string> passed_through;  // of GPUs that vfio keeps for a virtual machine
    std::vector<std::string> silent;          // of GPUs whose PCI registers cannot be read any more
};

// A library on disk, and what leads the dynamic loader to it.
struct LibraryFile {
    enum class Route : std::uint8_t { none, preload, library_path, rpath, system };

    std::string path;
    std::string version;  // 550.54.14; empty if neither its real name nor its package says
    Route route = Route::none;
    std::string entry;  // of LD_PRELOAD, LD_LIBRARY_PATH or the RPATH, as it is written there
    std::string rpath_of;
};

// A library that the dynamic loader did not find, or that lacks a symbol.
struct LoadFailure {
    std::string library;    // libcudnn.so.9
    std::string needed_by;  // empty if the program asked for it by name
    std::string symbol;     // empty if no file was found
    std::optional<LibraryFile> found;
    std::vector<LibraryFile> suitable;  // other copies that would do
    std::vector<LibraryFile> other_versions;
    std::vector<std::string> searched;  // folders, before the system's
    std::string message;                // the loader's own
};

// Where an ancestor of a forked process initialised CUDA.
struct EarlierInit {
    int pid = 0;
    Site site;
};

struct Machine {
    std::optional<std::vector<Gpu>> visible;    // by CUDA's ordinal
    std::optional<std::vector<Gpu>> installed;  // as nvidia-smi counts
    std::string driver_path;                    // empty if the process never loaded one
    int driver_version = 0;                     // the newest CUDA that it runs: 13000
    std::string platform;                       // x86_64

    // The rest is measured only after a failure that it can explain.
    std::optional<std::vector<GpuProcess>> processes;  // on all GPUs; the failing process too, while it lives
    std::optional<Host> host;
    std::optional<std::vector<Xid>> xids;  // since the process started; nothing if the kernel's log is closed
    std::optional<LibraryFile> driver;
    std::vector<LibraryFile> other_drivers;  // further along the search path, stubs left out
    std::vector<LibraryFile> libraries;      // NVIDIA's others that the process had loaded
    std::vector<LoadFailure> load_failures;
    std::optional<EarlierInit> init_before_fork;
};

// An unset variable is an empty optional.
struct VisibleDevices {
    std::optional<std::string> at_start, at_init;
    bool init_was_seen = false;
};

}  // namespace cudiag
