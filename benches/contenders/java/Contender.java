import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.RecursiveAction;
import java.util.function.LongSupplier;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;

/** Java's ForkJoinPool: a port of the workloads in ../src, speaking the protocol described there. */
@SuppressWarnings("serial")
public final class Contender {
    static long mix(long x) {
        x = (x + 1) * 0x9E3779B97F4A7C15L;
        x = (x ^ (x >>> 32)) * 0xD6E8FEB86659FD93L;
        return x ^ (x >>> 32);
    }

    static long spin(long x, int steps) {
        for (int i = 0; i < steps; i++) x = mix(x);
        return x;
    }

    static long checksum(long[] values) {
        long sum = 0;
        for (long x : values) sum = sum * 31 + x;
        return sum;
    }

    /** A forked call that keeps its result unboxed. Only the forked half of a split is an object. */
    abstract static class Call extends RecursiveAction {
        private long result;

        abstract long call();

        @Override protected final void compute() { result = call(); }

        final Call start() { fork(); return this; }

        final long finish() { join(); return result; }
    }

    static long fib(int n) {
        if (n < 2) return n;
        Call b = new Call() { long call() { return fib(n - 2); } }.start();
        return fib(n - 1) + b.finish();
    }

    static final class Node {
        long value;
        Node left, right;
    }

    static Node tree(int layers, boolean parentFirst) {
        if (layers == 0) return null;
        Node node = parentFirst ? new Node() : null;
        Node left = tree(layers - 1, parentFirst), right = tree(layers - 1, parentFirst);
        if (node == null) node = new Node();
        node.value = layers;
        node.left = left;
        node.right = right;
        return node;
    }

    static long sum(Node node) {
        if (node == null) return 0;
        Call right = new Call() { long call() { return sum(node.right); } }.start();
        return node.value + sum(node.left) + right.finish();
    }

    static long place(int columns, int rising, int falling, int choices) {
        if (choices == 0) return columns == -1 ? 1 : 0;
        int queen = choices & -choices;
        int c = columns | queen, r = (rising | queen) << 1, f = (falling | queen) >>> 1;
        if (choices == queen) return place(c, r, f, ~(c | r | f));
        Call without = new Call() {
            long call() { return place(columns, rising, falling, choices ^ queen); }
        }.start();
        return place(c, r, f, ~(c | r | f)) + without.finish();
    }

    static long unbalanced(long first, long count) {
        if (count == 1) return descend(mix(first));
        long half = count / 2;
        Call b = new Call() { long call() { return unbalanced(first + half, count - half); } }.start();
        return unbalanced(first, half) + b.finish();
    }

    static long descend(long node) {
        if ((node >>> 1) % 1000 >= 499) return 1;
        Call b = new Call() { long call() { return descend(mix(~node)); } }.start();
        return 1 + descend(mix(node)) + b.finish();
    }

    static long skynet(long first, int count, int leaves) {
        if (count == 1) return leaves == 1 ? first : skynet(first, 10, leaves / 10);
        int half = count / 2;
        Call b = new Call() {
            long call() { return skynet(first + half * leaves, count - half, leaves); }
        }.start();
        return skynet(first, half, leaves) + b.finish();
    }

    static long twoLeaves(int firstSteps, int secondSteps) {
        Call b = new Call() { long call() { return spin(1, secondSteps); } }.start();
        return spin(0, firstSteps) + b.finish();
    }

    static long lopsided(int steps) {
        Call c = new Call() { long call() { return spin(2, steps); } }.start();
        return twoLeaves(2 * steps, steps) + c.finish();
    }

    /** `out += a * b`, where `c` is an offset into `out`, and `a` and `b` are offsets into `in`. */
    record Product(double[] out, double[] in) {
        static final int BLOCK = 32;

        void multiply(int c, int a, int b, int len) {
            if (len == BLOCK * BLOCK) {
                block(c, a, b);
                return;
            }
            var bottom = ForkJoinTask.adapt(() -> half(c + len / 2, a + len / 2, b, len / 4)).fork();
            half(c, a, b, len / 4);
            bottom.join();
        }

        void half(int c, int a, int b, int len) {
            var right = ForkJoinTask.adapt(() -> quadrant(c + len, a, b + len, len)).fork();
            quadrant(c, a, b, len);
            right.join();
        }

        void quadrant(int c, int a, int b, int len) {
            multiply(c, a, b, len);
            multiply(c, a + len, b + 2 * len, len);
        }

        void block(int c, int a, int b) {
            for (int i = 0; i < BLOCK; i++) {
                for (int k = 0; k < BLOCK; k++) {
                    double x = in[a + i * BLOCK + k];
                    for (int j = 0; j < BLOCK; j++) out[c + i * BLOCK + j] += x * in[b + k * BLOCK + j];
                }
            }
        }
    }

    static void mergeSort(long[] values, long[] scratch, int start, int end) {
        if (end - start <= 32) {
            for (int next = start + 1; next < end; next++) {
                long value = values[next];
                int hole = next;
                for (; hole > start && values[hole - 1] > value; hole--) values[hole] = values[hole - 1];
                values[hole] = value;
            }
            return;
        }
        int middle = start + (end - start) / 2;
        var right = ForkJoinTask.adapt(() -> mergeSort(values, scratch, middle, end)).fork();
        mergeSort(values, scratch, start, middle);
        right.join();
        System.arraycopy(values, start, scratch, start, middle - start);
        int i = start, j = middle, out = start;
        while (i < middle && j < end) {
            int fromRight = values[j] < scratch[i] ? 1 : 0;
            values[out++] = Math.min(values[j], scratch[i]);
            j += fromRight;
            i += 1 - fromRight;
        }
        System.arraycopy(scratch, i, values, out, middle - i);
    }

    /** Joins newest first, as the documentation of ForkJoinTask advises. */
    static void forkEach(long[] slots) {
        ForkJoinTask<?>[] forks = new ForkJoinTask<?>[slots.length];
        for (int i = 0; i < slots.length; i++) {
            int slot = i;
            forks[i] = new RecursiveAction() {
                @Override protected void compute() { slots[slot] = mix(slots[slot]); }
            }.fork();
        }
        for (int i = slots.length - 1; i >= 0; i--) forks[i].join();
    }

    interface Wait { void run() throws InterruptedException; }

    static void await(Wait wait) {
        try {
            wait.run();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static final class Sleep implements ForkJoinPool.ManagedBlocker {
        @Override public boolean block() throws InterruptedException { Thread.sleep(10); return true; }

        @Override public boolean isReleasable() { return false; }
    }

    /** One repetition, of which only `work` is timed. `figures` is added to each sample. */
    record Workload(
            boolean inPool, Runnable reset, Runnable work, LongSupplier answer, Supplier<String> figures) {
        Workload(boolean inPool, Runnable reset, Runnable work, LongSupplier answer) {
            this(inPool, reset, work, answer, () -> "");
        }
    }

    static Workload returning(boolean inPool, Runnable reset, LongSupplier work) {
        long[] answer = {0};
        return new Workload(inPool, reset, () -> answer[0] = work.getAsLong(), () -> answer[0]);
    }

    static Workload pure(LongSupplier work) { return returning(true, () -> {}, work); }

    static Workload batch(ForkJoinPool pool, int senders, int tasks, LongUnaryOperator task) {
        long[] results = new long[tasks];
        return new Workload(false, () -> Arrays.fill(results, 0), () -> {
            CountDownLatch pending = new CountDownLatch(tasks);
            for (int sender = 0; sender < senders; sender++) {
                int start = sender * tasks / senders, end = (sender + 1) * tasks / senders;
                new Thread(() -> {
                    for (int i = start; i < end; i++) {
                        int index = i;
                        pool.execute(() -> {
                            results[index] = task.applyAsLong(index);
                            pending.countDown();
                        });
                    }
                }).start();
            }
            await(pending::await);
        }, () -> checksum(results));
    }

    static Workload prepare(String name, int size, ForkJoinPool pool) {
        return switch (name) {
            case "fib" -> pure(() -> fib(size));
            case "tree-pre-order", "tree-post-order" -> {
                Node root = tree(size, name.equals("tree-pre-order"));
                yield pure(() -> sum(root));
            }
            case "queens" -> pure(() -> place(-1 << size, 0, 0, ~(-1 << size)));
            case "unbalanced" -> pure(() -> unbalanced(0, size));
            case "skynet" -> pure(() -> skynet(0, 1, size));
            case "two-leaves" -> pure(() -> twoLeaves(size, size));
            case "lopsided" -> pure(() -> lopsided(size));
            case "matmul" -> {
                int len = size * size;
                Product p = new Product(new double[len], new double[2 * len]);
                Arrays.setAll(p.in, i -> mix(i) & 7);
                yield new Workload(true, () -> Arrays.fill(p.out, 0), () -> p.multiply(0, 0, len, len),
                        () -> checksum(Arrays.stream(p.out).mapToLong(x -> (long) x).toArray()));
            }
            case "merge-sort" -> {
                // With the top bit flipped, signed order is the other contenders' unsigned order.
                long[] values = new long[size], scratch = new long[size];
                yield new Workload(true, () -> Arrays.setAll(values, i -> mix(i) ^ Long.MIN_VALUE),
                        () -> mergeSort(values, scratch, 0, size),
                        () -> checksum(Arrays.stream(values).map(x -> x ^ Long.MIN_VALUE).toArray()));
            }
            case "outside" -> returning(false, () -> await(() -> Thread.sleep(2)),
                    () -> pool.invoke(ForkJoinTask.adapt(() -> fib(size))));
            case "forks" -> {
                long[] slots = new long[size];
                yield new Workload(true, () -> Arrays.setAll(slots, i -> i), () -> forkEach(slots),
                        () -> checksum(slots));
            }
            case "execute-1" -> batch(pool, 1, size, Contender::mix);
            case "execute-4" -> batch(pool, 4, size, Contender::mix);
            case "blocking" -> batch(pool, 1, 200, i -> {
                await(() -> ForkJoinPool.managedBlock(new Sleep()));
                return spin(i, size);
            });
            default -> Flows.prepare(name, size, pool);
        };
    }

    static String sample(Workload workload, int repetitions) {
        long answer = 0, nanos = 0;
        for (int i = 0; i < repetitions; i++) {
            workload.reset.run();
            long start = System.nanoTime();
            workload.work.run();
            nanos += System.nanoTime() - start;
            answer += workload.answer.getAsLong();
        }
        return Long.toUnsignedString(answer) + " seconds=" + nanos / 1e9 / repetitions
                + workload.figures.get();
    }

    public static void main(String[] args) throws IOException {
        ForkJoinPool pool = new ForkJoinPool(Integer.parseInt(args[2]));
        Workload workload = prepare(args[0], Integer.parseInt(args[1]), pool);
        System.out.println(workload == null ? "unsupported" : "ready");
        if (workload == null) return;
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; ) {
            int repetitions = Integer.parseInt(line);
            // On some JDKs a caller of `invoke` may run the task itself, and fork into the common pool.
            System.out.println(workload.inPool
                    ? CompletableFuture
                            .supplyAsync(() -> sample(workload, repetitions), pool).join()
                    : sample(workload, repetitions));
        }
    }
}
