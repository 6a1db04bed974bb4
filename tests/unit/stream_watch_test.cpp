#include "sources/record/stream_watch.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cudiag {
namespace {

constexpr std::size_t watched_slot = record::overflow_stream + 1;

Pulse five_launches(int pid, const std::uint32_t* marker) {
    Pulse pulse{.pid = pid, .streams = std::vector<record::Stream>(watched_slot + 1)};
    record::Stream& stream = pulse.streams[watched_slot];
    stream.enqueued = stream.marked = stream.last_launch = 5;
    stream.marker_address = reinterpret_cast<std::uintptr_t>(marker);
    return pulse;
}

int ended_process() {
    const int pid = fork();
    if (pid == 0) _exit(0);
    return waitpid(pid, nullptr, 0);
}

TEST(StreamWatch, KeepsWhatItSawWhenTheProcessIsGoneButNotWhenAMarkerCannotBeRead) {
    const std::uint32_t marker = 3;
    StreamWatch watch(1000);
    watch.look(five_launches(getpid(), &marker));
    watch.look(five_launches(ended_process(), &marker));
    EXPECT_TRUE(watch.has_markers());
    EXPECT_EQ(watch.streams()[watched_slot].completed, 3U);
    watch.look(five_launches(getpid(), nullptr));
    EXPECT_FALSE(watch.has_markers());
}

}  // namespace
}  // namespace cudiag
