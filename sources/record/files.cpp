#include "sources/record/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstring>

#include "sources/record/dumps.hpp"
#include "support/system/self.hpp"

namespace cudiag {
namespace {

// Most of a record is zero, and pages that are never written cost nothing.
ReadBytes reader_of(int descriptor) {
    return [descriptor](std::span<char> into, std::size_t offset) {
        static constexpr std::array<char, 32 << 10> zeros{};
        std::array<char, zeros.size()> block;
        std::size_t done = 0;
        while (done < into.size()) {
            const ssize_t size = pread(descriptor, block.data(), std::min(block.size(), into.size() - done),
                                       static_cast<off_t>(offset + done));
            if (size <= 0) break;
            const std::span got(block.data(), static_cast<std::size_t>(size));
            if (std::memcmp(got.data(), zeros.data(), got.size()) != 0) std::ranges::copy(got, &into[done]);
            done += got.size();
        }
        return done;
    };
}

}  // namespace

bool is_locked(const fs::path& path) {
    const Descriptor file = open_to_read(path);
    return file.is_open() && flock(file.get(), LOCK_SH | LOCK_NB) != 0;
}

fs::path temporary_folder() { return variable("TMPDIR").starts_with('/') ? variable("TMPDIR") : "/tmp"; }

std::vector<fs::path> find_records(std::string_view prefix) {
    std::vector<fs::path> paths = entries_of(temporary_folder());
    std::erase_if(paths, [&](const fs::path& path) {
        const std::string name = path.filename();
        struct stat info {};
        return !name.starts_with(prefix) || !name.ends_with(record::file_suffix) || lstat(path.c_str(), &info) != 0 ||
               !S_ISREG(info.st_mode) || info.st_uid != geteuid();
    });
    return paths;
}

bool is_supervised(const fs::path& record_file) {
    const std::string name = record_file.filename();
    const std::size_t marker = name.find(record::marker_suffix);
    return marker != std::string::npos &&
           is_locked(record_file.parent_path() / name.substr(0, marker + record::marker_suffix.size()));
}

std::uint64_t launches_in(std::span<const record::Stream> streams) {
    std::uint64_t count = 0;
    for (const record::Stream& stream : streams) count += stream.kernels;
    return count;
}

std::optional<Pulse> read_pulse(const fs::path& record_file) {
    const Descriptor file = open_to_read(record_file);
    LoadedRecord loaded;
    try {
        loaded = load_record(reader_of(file.get()), std::array{record::Part::streams, record::Part::job,
                                                               record::Part::waits, record::Part::notes});
    } catch (const UserError&) {
        return std::nullopt;  // its process is only beginning it
    }
    record::Header& header = loaded.data->header;
    const bool is_alive = header.ending == record::Ending::unknown && is_locked(record_file);
    // The driver ends the process before any call can fail.
    if (!is_alive && dump_of(header)) header.has_fault = 1;
    const record::Job& job = loaded.data->job;
    const auto streams =
        std::span(loaded.data->streams).first(std::min<std::size_t>(header.stream_count, loaded.data->streams.size()));
    return Pulse{.launches = launches_in(loaded.data->streams),
                 .collectives = job.collective_count + job.communicator_count,
                 .counts_collectives = job.collective_count != 0 && job.has_captured == 0,
                 .is_alive = is_alive,
                 .is_member = job.is_member != 0,
                 .has_failures = header.failure_count != 0 || header.has_fault != 0 || has_lost_dump(header) ||
                                 header.crash.address != 0,
                 .has_fault = header.has_fault != 0,
                 .has_refused_work = header.has_refused_launch != 0,
                 .has_succeeded = record::exited_with_0(header),
                 .has_reported = header.has_reported != 0,
                 .fault_due_ms = record::fault_due_ms(*loaded.data),
                 .pid = header.pid,
                 .last_collective_ms = job.last_collective_ms,
                 .streams = {streams.begin(), streams.end()},
                 .waits = {loaded.data->waits.begin(), loaded.data->waits.end()}};
}

RecordView read_record(int descriptor) {
    constexpr std::size_t largest = 64 << 20;  // a later release's may have more sections
    struct stat info {};
    const bool is_regular = fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode);
    return is_regular ? RecordView(reader_of(descriptor)) : RecordView(read_from(descriptor, largest));
}

RecordView read_record(const fs::path& record_file) {
    const Descriptor file(open(record_file.c_str(), O_RDONLY | O_CLOEXEC));
    try {
        if (!file.is_open()) throw UserError(error_text());
        return read_record(file.get());
    } catch (const UserError& error) {
        throw UserError("cannot read " + record_file.string() + ": " + error.what());
    }
}

}  // namespace cudiag
