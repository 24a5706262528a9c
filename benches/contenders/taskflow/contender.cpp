// Taskflow: a port of the graph rows in ../src/flows.rs, speaking the protocol described in ../src.

#include <chrono>
#include <iostream>
#include <taskflow/taskflow.hpp>

#include "../tbb/plan.h"

void build(tf::Taskflow& flow, Plan& plan) {
    std::vector<tf::Task> tasks;
    tasks.reserve(plan.values.size());
    for (u64 task = 0; task < plan.values.size(); task++) {
        tasks.push_back(flow.emplace([&plan, task] { plan.compute(task); }));
        for (u32 edge = plan.starts[task]; edge < plan.starts[task + 1]; edge++)
            tasks[plan.before[edge]].precede(tasks.back());
    }
}

int main(int argc, char** argv) {
    if (argc != 4) {
        std::cerr << "expected WORKLOAD SIZE THREADS\n";
        return 2;
    }
    const std::string name = argv[1], way = name.substr(0, name.find('-'));
    std::optional<Plan> plan;
    if (way == "graph" || way == "rerun") plan = Plan::named(name.substr(way.size() + 1), std::stoull(argv[2]));
    if (!plan) {
        std::cout << "unsupported" << std::endl;
        return 0;
    }
    tf::Executor executor(std::stoi(argv[3]));
    std::optional<tf::Taskflow> kept;
    const auto empty = resident_bytes();
    build(kept.emplace(), *plan);
    std::string bytes;
    if (empty) bytes = " task-bytes=" + std::to_string((*resident_bytes() - *empty) / plan->values.size());
    executor.run(*kept).wait();
    if (way != "rerun") kept.reset();

    std::cout << "ready" << std::endl;
    for (u32 repetitions; std::cin >> repetitions;) {
        u64 total = 0;
        std::chrono::duration<double> time{0};
        for (u32 i = 0; i < repetitions; i++) {
            std::fill(plan->values.begin(), plan->values.end(), 0);
            auto start = std::chrono::steady_clock::now();
            if (kept) {
                executor.run(*kept).wait();
            } else {
                tf::Taskflow flow;
                build(flow, *plan);
                executor.run(flow).wait();
            }
            time += std::chrono::steady_clock::now() - start;
            total += plan->values.back();
        }
        std::cout << total << " seconds=" << time.count() / repetitions << bytes
                  << " workers=" << executor.num_workers() << std::endl;
    }
}
