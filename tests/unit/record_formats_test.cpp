#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>

#include "sources/record/formats.hpp"

namespace cudiag {
namespace {

struct StoredRecord {
    std::unique_ptr<record::Record> data = std::make_unique<record::Record>();
    std::size_t size = sizeof(record::Record), bytes_read = 0;

    StoredRecord() {
        data->contents = {record::magic, record::format_version, record::sections.size()};
        std::ranges::copy(record::sections, data->contents.sections.begin());
    }

    LoadedRecord load() {
        return load_record([this](std::span<char> into, std::size_t offset) {
            const std::string_view bytes(reinterpret_cast<const char*>(data.get()), size);
            const std::size_t count = bytes.copy(into.data(), into.size(), std::min(offset, size));
            bytes_read += count;
            return count;
        });
    }
};

TEST(LoadedRecord, WhatWasNeverUsedIsNotRead) {
    StoredRecord stored;
    EXPECT_FALSE(stored.load().is_cut);
    EXPECT_LT(stored.bytes_read, stored.size / 5);
}

TEST(LoadedRecord, AllThatTheHeaderCountsIsReadAcrossGaps) {
    StoredRecord stored;
    stored.data->header.launch_count = stored.data->launches[9000].number = 9000;
    stored.data->header.arena_used = 4'000'000;
    stored.data->arena[4'000'007] = 'x';
    const LoadedRecord loaded = stored.load();
    EXPECT_EQ(loaded.data->launches[9000].number, 9000);
    EXPECT_EQ(loaded.data->arena[4'000'007], 'x');
}

TEST(LoadedRecord, WhatWasWrittenAfterTheHeaderWasReadIsThere) {
    StoredRecord stored;
    stored.data->arena.fill('x');
    EXPECT_EQ(stored.load().data->arena.back(), 'x');
}

TEST(LoadedRecord, ACutInTheUnusedPartIsNoticed) {
    StoredRecord stored;
    stored.size = offsetof(record::Record, arena) + sizeof stored.data->arena - 1;
    EXPECT_TRUE(stored.load().is_cut);
}

TEST(LoadedRecordDeathTest, TheByteAfterItsLastCannotBeRead) {
    const LoadedRecord loaded = StoredRecord().load();
    const volatile char* end = reinterpret_cast<const char*>(loaded.data.get() + 1);
    EXPECT_EQ(char{end[-1]}, 0);
    EXPECT_EXIT(std::exit(end[0]), testing::KilledBySignal(SIGSEGV), "");
}

}  // namespace
}  // namespace cudiag
