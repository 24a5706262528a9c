// oneTBB's flow graph: a port of ../src/flows.rs.

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/task_scheduler_observer.h>

#include <atomic>
#include <deque>

#include "plan.h"

// It runs in the arena in which it is made.
class Flow {
    using Message = tbb::flow::continue_msg;
    tbb::flow::graph graph;
    std::deque<tbb::flow::continue_node<Message>> nodes;

public:
    explicit Flow(Plan& plan) {
        for (u64 task = 0; task < plan.values.size(); task++) {
            nodes.emplace_back(graph, [&plan, task](const Message&) { plan.compute(task); });
            for (u32 edge = plan.starts[task]; edge < plan.starts[task + 1]; edge++)
                tbb::flow::make_edge(nodes[plan.before[edge]], nodes.back());
        }
    }

    void run() {
        nodes.front().try_put(Message());
        graph.wait_for_all();
    }
};

// Counts the workers that have ever entered the arena.
struct Workers : tbb::task_scheduler_observer {
    std::atomic<int> count{0};

    explicit Workers(tbb::task_arena& arena) : task_scheduler_observer(arena) { observe(true); }
    ~Workers() { observe(false); }

    void on_scheduler_entry(bool is_worker) override {
        thread_local bool is_counted = false;
        if (is_worker && !is_counted) count++, is_counted = true;
    }
};
