// oneTBB: a port of the workloads in ../src, speaking the protocol described there.

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "flows.h"
#include "work.h"

namespace {

u64 spin(u64 x, u64 steps) {
    while (steps--) x = mix(x);
    return x;
}

template <class T> u64 checksum(const std::vector<T>& values) {
    u64 sum = 0;
    for (T x : values) sum = sum * 31 + static_cast<u64>(x);
    return sum;
}

// parallel_invoke runs its last argument on the calling thread.
template <class A, class B> void join(A a, B b) { tbb::parallel_invoke(b, a); }

template <class A, class B> u64 add(A a, B b) {
    u64 x, y;
    join([&] { x = a(); }, [&] { y = b(); });
    return x + y;
}

u64 fib(u64 n) {
    if (n < 2) return n;
    return add([=] { return fib(n - 1); }, [=] { return fib(n - 2); });
}

struct Node {
    u64 value;
    Node *left, *right;
};

// The tree lives as long as the process.
Node* tree(u64 layers, bool parent_first) {
    if (layers == 0) return nullptr;
    Node* node = parent_first ? new Node : nullptr;
    Node contents{layers, tree(layers - 1, parent_first), tree(layers - 1, parent_first)};
    return node ? &(*node = contents) : new Node(contents);
}

u64 sum(const Node* node) {
    if (!node) return 0;
    return node->value + add([=] { return sum(node->left); }, [=] { return sum(node->right); });
}

u64 place(u32 columns, u32 rising, u32 falling, u32 choices) {
    if (choices == 0) return columns == ~0u;
    u32 queen = choices & -choices;
    u32 c = columns | queen, r = (rising | queen) << 1, f = (falling | queen) >> 1;
    auto with = [=] { return place(c, r, f, ~(c | r | f)); };
    if (choices == queen) return with();
    return add(with, [=] { return place(columns, rising, falling, choices ^ queen); });
}

u64 descend(u64 node) {
    if ((node >> 1) % 1000 >= 499) return 1;
    return 1 + add([=] { return descend(mix(node)); }, [=] { return descend(mix(~node)); });
}

u64 unbalanced(u64 first, u64 count) {
    if (count == 1) return descend(mix(first));
    u64 half = count / 2;
    return add([=] { return unbalanced(first, half); },
               [=] { return unbalanced(first + half, count - half); });
}

u64 skynet(u64 first, u32 count, u32 leaves) {
    if (count == 1) return leaves == 1 ? first : skynet(first, 10, leaves / 10);
    u32 half = count / 2;
    return add([=] { return skynet(first, half, leaves); },
               [=] { return skynet(first + half * leaves, count - half, leaves); });
}

u64 two_leaves(u64 first_steps, u64 second_steps) {
    return add([=] { return spin(0, first_steps); }, [=] { return spin(1, second_steps); });
}

u64 lopsided(u64 steps) {
    return add([=] { return two_leaves(2 * steps, steps); }, [=] { return spin(2, steps); });
}

constexpr u64 BLOCK = 32;

void multiply_block(double* __restrict c, const double* a, const double* b) {
    for (u64 i = 0; i < BLOCK; i++)
        for (u64 k = 0; k < BLOCK; k++)
            for (u64 j = 0; j < BLOCK; j++) c[i * BLOCK + j] += a[i * BLOCK + k] * b[k * BLOCK + j];
}

void multiply(double* c, const double* a, const double* b, u64 len) {
    if (len == BLOCK * BLOCK) return multiply_block(c, a, b);
    len /= 4;
    auto quadrant = [=](u64 row, u64 column) {
        for (u64 k = 0; k < 2; k++)
            multiply(c + (2 * row + column) * len, a + (2 * row + k) * len,
                     b + (2 * k + column) * len, len);
    };
    auto half = [&](u64 row) { join([&] { quadrant(row, 0); }, [&] { quadrant(row, 1); }); };
    join([&] { half(0); }, [&] { half(1); });
}

void merge_sort(u64* values, u64* scratch, u64 len) {
    if (len <= 32) {
        for (u64 next = 1; next < len; next++) {
            u64 value = values[next], hole = next;
            for (; hole > 0 && values[hole - 1] > value; hole--) values[hole] = values[hole - 1];
            values[hole] = value;
        }
        return;
    }
    u64 half = len / 2;
    join([=] { merge_sort(values, scratch, half); },
         [=] { merge_sort(values + half, scratch + half, len - half); });
    std::copy_n(values, half, scratch);
    u64 i = 0, j = half, out = 0;
    while (i < half && j < len) {
        bool from_right = values[j] < scratch[i];
        values[out++] = from_right ? values[j] : scratch[i];
        j += from_right;
        i += !from_right;
    }
    std::copy(scratch + i, scratch + half, values + out);
}

void fork_each(std::vector<u64>& slots) {
    tbb::task_group group;
    for (u64& slot : slots) group.run([&slot] { slot = mix(slot); });
    group.wait();
}

std::string table(u64 lines) {
    std::string text;
    for (u64 n = 0; n < lines; n++)
        text += std::to_string(n) + ',' + std::to_string(mix(n) >> 44) + ',' + std::to_string(mix(~n) >> 50) + '\n';
    return text;
}

u64 pipeline(const std::string& text, u64 steps, int threads) {
    std::string out;
    size_t at = 0;
    auto read = [&](tbb::flow_control& control) {
        if (at == text.size()) return control.stop(), std::string();
        size_t start = std::exchange(at, text.find('\n', at) + 1);
        return text.substr(start, at - start);
    };
    auto hash = [=](std::string line) {
        return std::to_string(spin(std::accumulate(line.begin(), line.end(), u64{0}), steps)) + '\n';
    };
    using tbb::filter_mode, tbb::make_filter;
    tbb::parallel_pipeline(
        4 * threads,
        make_filter<void, std::string>(filter_mode::serial_in_order, read) &
            make_filter<std::string, std::string>(filter_mode::parallel, hash) &
            make_filter<std::string, void>(filter_mode::serial_in_order, [&](std::string it) { out += it; }));
    u64 sum = 0;
    for (char byte : out) sum = (sum << 5 | sum >> 59) ^ byte;
    return sum;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 4) {
        std::cerr << "expected WORKLOAD SIZE THREADS\n";
        return 2;
    }
    const std::string name = argv[1];
    const u64 size = std::stoull(argv[2]);
    const int threads = std::stoi(argv[3]);
    // Both counts include the calling thread. Without the first, TBB stops at the number of cores.
    tbb::global_control parallelism(tbb::global_control::max_allowed_parallelism, threads);
    tbb::global_control stack(tbb::global_control::thread_stack_size, 64 << 20);
    tbb::task_arena arena(threads);

    // One repetition, of which only `work` is timed.
    u64 result = 0;
    std::function<void()> reset = [] {}, work;
    std::function<u64()> answer = [&] { return result; };
    std::vector<u64> values, scratch;
    std::vector<double> factors, product;
    std::function<std::string()> figures = [] { return ""; };
    const std::string way = name.substr(0, name.find('-'));
    const bool is_flow = way == "then" || way == "after" || way == "graph" || way == "rerun";
    std::optional<Plan> plan = is_flow ? Plan::named(name.substr(way.size() + 1), size) : std::nullopt;
    std::optional<Flow> kept;
    std::optional<Workers> workers;

    if (name == "fib") {
        work = [&] { result = fib(size); };
    } else if (name == "tree-pre-order" || name == "tree-post-order") {
        work = [&, root = tree(size, name == "tree-pre-order")] { result = sum(root); };
    } else if (name == "queens") {
        work = [&] { result = place(~0u << size, 0, 0, ~(~0u << size)); };
    } else if (name == "unbalanced") {
        work = [&] { result = unbalanced(0, size); };
    } else if (name == "skynet") {
        work = [&] { result = skynet(0, 1, size); };
    } else if (name == "two-leaves") {
        work = [&] { result = two_leaves(size, size); };
    } else if (name == "lopsided") {
        work = [&] { result = lopsided(size); };
    } else if (name == "matmul") {
        const u64 len = size * size;
        for (u64 i = 0; i < 2 * len; i++) factors.push_back(mix(i) & 7);
        reset = [&, len] { product.assign(len, 0); };
        work = [&, len] { multiply(product.data(), &factors[0], &factors[len], len); };
        answer = [&] { return checksum(product); };
    } else if (name == "merge-sort") {
        values.resize(size);
        scratch.resize(size);
        reset = [&] { for (u64 i = 0; i < size; i++) values[i] = mix(i); };
        work = [&] { merge_sort(values.data(), scratch.data(), size); };
        answer = [&] { return checksum(values); };
    } else if (name == "outside") {
        reset = [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
        work = [&] { result = arena.execute([&] { return fib(size); }); };
    } else if (name == "forks") {
        values.resize(size);
        reset = [&] { std::iota(values.begin(), values.end(), 0); };
        work = [&] { fork_each(values); };
        answer = [&] { return checksum(values); };
    } else if (way == "pipeline") {
        work = [&, text = table(size), steps = std::stoull(name.substr(way.size() + 1))] {
            result = pipeline(text, steps, threads);
        };
    } else if (plan) {
        workers.emplace(arena);
        const auto empty = resident_bytes();
        arena.execute([&] { kept.emplace(*plan); });
        std::string bytes;
        if (empty) bytes = " task-bytes=" + std::to_string((*resident_bytes() - *empty) / plan->values.size());
        arena.execute([&] { kept->run(); });
        if (way != "rerun") kept.reset();
        reset = [&] { std::fill(plan->values.begin(), plan->values.end(), 0); };
        work = [&] { kept ? kept->run() : Flow(*plan).run(); };
        answer = [&] { return plan->values.back(); };
        figures = [&, bytes] { return bytes + " workers=" + std::to_string(workers->count); };
    } else {
        std::cout << "unsupported" << std::endl;
        return 0;
    }

    std::cout << "ready" << std::endl;
    for (u32 repetitions; std::cin >> repetitions;) {
        u64 total = 0;
        std::chrono::duration<double> time{0};
        auto sample = [&] {
            for (u32 i = 0; i < repetitions; i++) {
                reset();
                auto start = std::chrono::steady_clock::now();
                work();
                time += std::chrono::steady_clock::now() - start;
                total += answer();
            }
        };
        if (name == "outside") sample(); else arena.execute(sample);
        std::cout << total << " seconds=" << time.count() / repetitions << figures() << std::endl;
    }
}
