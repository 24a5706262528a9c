// The unstable sorts of numbers on IPS4o: a port of ../src/sorts.rs, which speaks the protocol of ../src/protocol.rs.

#include <omp.h>

#include <chrono>
#include <functional>
#include <iostream>
#include <ips4o/ips4o.hpp>
#include <map>
#include <string>
#include <vector>

#include "../tbb/work.h"

int main(int argc, char** argv) {
    const u64 len = argc > 3 ? std::stoull(argv[2]) : 0;
    const std::map<std::string, std::function<u64(u64)>> kinds = {
        {"sort-unstable", mix},
        {"sort-unstable-sorted", [](u64 i) { return i; }},
        {"sort-unstable-reversed", [=](u64 i) { return len - 1 - i; }},
        {"sort-unstable-few", [](u64 i) { return mix(i) % 8; }},
        {"sort-unstable-skewed", [=](u64 i) { return mix(i) >> mix(len + i) % 64; }},
        {"sort-unstable-appended", [=](u64 i) { return i < len - len / 100 ? i : mix(i) % len; }},
        {"sort-unstable-strays", [=](u64 i) { return mix(len + i) % 1000 ? i : mix(i) % len; }},
    };
    const auto kind = kinds.find(argc > 3 ? argv[1] : "");
    if (kind == kinds.end()) {
        std::cout << "unsupported" << std::endl;
        return 0;
    }
    const int threads = std::stoi(argv[3]);
    std::vector<u64> input(len), items;
    for (u64 i = 0; i < len; i++) input[i] = kind->second(i);

    std::cout << "ready" << std::endl;
    for (u32 repetitions; std::cin >> repetitions;) {
#pragma omp parallel num_threads(threads)
        asm volatile("");  // Starts the threads before the clock.
        std::chrono::duration<double> time{};
        u64 answer = 0;
        for (u32 repetition = 0; repetition < repetitions; repetition++) {
            items = input;
            const auto start = std::chrono::steady_clock::now();
            ips4o::parallel::sort(items.begin(), items.end(), std::less<>(), threads);
            time += std::chrono::steady_clock::now() - start;
            u64 checksum = 0;
            for (u64 item : items) checksum = checksum * 31 + item;
            answer += checksum;
        }
        // Otherwise its threads would go on spinning during the next contender's sample.
        omp_pause_resource_all(omp_pause_soft);
        std::cout << answer << " seconds=" << time.count() / repetitions << std::endl;
    }
}
