// What every workload uses: a port of ../src/work.rs.
#pragma once

#include <cstdint>

using u32 = std::uint32_t;
using u64 = std::uint64_t;

inline u64 mix(u64 x) {
    x = (x + 1) * 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93;
    return x ^ (x >> 32);
}
