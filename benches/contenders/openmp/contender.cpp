// The short loops on OpenMP: a port of ../src/loops.rs, which speaks the protocol of ../src/protocol.rs.

#include <omp.h>

#include <array>
#include <chrono>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "../tbb/work.h"

constexpr long COLUMNS = 128;
using Row = std::array<double, COLUMNS>;

inline u64 xorshift(u64 x) {
    x ^= x << 13;
    x ^= x >> 7;
    return x ^ x << 17;
}

inline void relax(const Row* __restrict rows, Row& __restrict out, double kept) {
    const Row &above = rows[0], &row = rows[1], &below = rows[2];
    for (long x = 1; x < COLUMNS - 1; x++) {
        out[x] = kept * out[x] + (above[x] + below[x]) + (row[x - 1] + row[x] + row[x + 1]);
    }
}

int main(int argc, char** argv) {
    const std::string name = argc > 3 ? argv[1] : "";
    if (name != "loop" && name != "stencil") {
        std::cout << "unsupported" << std::endl;
        return 0;
    }
    const bool is_loop = name == "loop";
    const long size = std::stol(argv[2]);
    omp_set_num_threads(std::stoi(argv[3]));

    std::vector<u64> sums(size);
    std::vector<Row> first(is_loop ? 4 : size + 4);
    for (size_t y = 0; y < first.size(); y++) {
        for (long x = 0; x < COLUMNS; x++) first[y][x] = (x + y) % 7;
    }
    std::vector<Row> second(first.begin() + 2, first.end()), third(first.size() - 4);

    std::cout << "ready" << std::endl;
    for (u32 repetitions; std::cin >> repetitions;) {
        std::fill(sums.begin(), sums.end(), 0);
        std::fill(third.begin(), third.end(), Row{});
#pragma omp parallel
        asm volatile("");  // Starts the threads before the clock.
        const auto start = std::chrono::steady_clock::now();
        for (u32 repetition = 0; repetition < repetitions; repetition++) {
            if (is_loop) {
                u64* items = sums.data();
#pragma omp parallel for schedule(static) firstprivate(items, size)
                for (long index = 0; index < size; index++) items[index] += xorshift(index);
            } else {
#pragma omp parallel for schedule(static)
                for (long y = 0; y < size + 2; y++) relax(&first[y], second[y], 0);
#pragma omp parallel for schedule(static)
                for (long y = 0; y < size; y++) relax(&second[y], third[y], 1);
            }
        }
        const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        u64 answer = std::accumulate(sums.begin(), sums.end(), u64{0});
        for (const Row& row : third) answer += u64(std::accumulate(row.begin() + 1, row.end() - 1, 0.0));
        // Otherwise its threads would go on spinning during the next contender's sample.
        omp_pause_resource_all(omp_pause_soft);
        std::cout << answer << " seconds=" << time.count() / repetitions << std::endl;
    }
}
