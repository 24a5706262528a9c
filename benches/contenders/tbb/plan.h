// The shapes of the graphs: a port of ../src/flows.rs.
#pragma once

#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "work.h"

struct Plan {
    std::vector<u32> starts{0, 0}, before;
    std::vector<u64> values;

    static std::optional<Plan> named(const std::string& shape, u64 size) {
        constexpr u64 WINDOW = 10000;
        if (shape == "chain") return Plan(size, [](u64 task, auto add) { add(task - 1); });
        if (shape == "fan") return Plan(size + 1, [](u64, auto add) { add(0); });
        if (shape == "wavefront")
            return Plan(size * size, [=](u64 task, auto add) {
                if (task >= size) add(task - size);
                if (task % size > 0) add(task - 1);
            });
        if (shape == "random")
            return Plan(size, [=](u64 task, auto add) {
                auto draw = [=](u64 n) { return mix(4 * task + n) >> 1; };
                for (u64 n = 0; n <= draw(3) % 3; n++) add(task - 1 - draw(n) % std::min(task, WINDOW));
            });
        return std::nullopt;
    }

    template <class F> Plan(u64 tasks, F before_of) : values(tasks + 1) {
        std::vector<bool> is_awaited(tasks);
        for (u64 task = 1; task < tasks; task++) {
            before_of(task, [&](u64 other) { before.push_back(other), is_awaited[other] = true; });
            starts.push_back(before.size());
        }
        for (u64 task = 0; task < tasks; task++)
            if (!is_awaited[task]) before.push_back(task);
        starts.push_back(before.size());
    }

    void compute(u64 task) {
        u64 sum = task;
        for (u32 edge = starts[task]; edge < starts[task + 1]; edge++) sum += values[before[edge]];
        values[task] = mix(sum);
    }
};

// Only Linux tells.
inline std::optional<double> resident_bytes() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;)
        if (double kilobytes; word == "VmRSS:" && status >> kilobytes) return kilobytes * 1024;
    return std::nullopt;
}
