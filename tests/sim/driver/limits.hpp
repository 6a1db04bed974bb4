#pragma once

#include <array>

namespace sim::limits {

constexpr int threads_per_block = 1024;
constexpr std::array<int, 3> block{1024, 1024, 64};
constexpr std::array<int, 3> grid{2147483647, 65535, 65535};
constexpr int registers_per_block = 65536;
constexpr int shared_bytes = 48 << 10;
constexpr int shared_bytes_on_request = 99 << 10;
constexpr int multiprocessors = 108;
constexpr int threads_per_multiprocessor = 2048;
constexpr int blocks_per_multiprocessor = 32;
constexpr int first_arch_with_clusters = 90;
constexpr int portable_cluster = 8, largest_cluster = 16;
constexpr int pitch_alignment = 512;
constexpr int greatest_priority = -5;
constexpr std::size_t queue_length = 1024;

}  // namespace sim::limits
