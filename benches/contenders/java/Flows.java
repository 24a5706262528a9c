import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ForkJoinPool;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** CompletableFuture on a ForkJoinPool: a port of ../src/flows.rs. */
final class Flows {
    private static final int WINDOW = 10_000;

    private final int[] starts, before;
    private final long[] values;

    private Flows(int tasks, IntFunction<IntStream> beforeOf) {
        starts = new int[tasks + 2];
        int[] edges = new int[4 * tasks];
        boolean[] isAwaited = new boolean[tasks];
        int count = 0;
        for (int task = 1; task < tasks; task++) {
            for (int other : beforeOf.apply(task).toArray()) isAwaited[edges[count++] = other] = true;
            starts[task + 1] = count;
        }
        for (int task = 0; task < tasks; task++) if (!isAwaited[task]) edges[count++] = task;
        starts[tasks + 1] = count;
        before = Arrays.copyOf(edges, count);
        values = new long[tasks + 1];
    }

    private static int draw(int task, int n, int bound) {
        return (int) ((Contender.mix(4L * task + n) >>> 1) % bound);
    }

    private static Flows named(String name, int size) {
        return switch (name) {
            case "then-chain", "graph-chain" -> new Flows(size, task -> IntStream.of(task - 1));
            case "after-fan", "graph-fan" -> new Flows(size + 1, task -> IntStream.of(0));
            case "after-wavefront", "graph-wavefront" -> new Flows(size * size, task ->
                    IntStream.of(task - size, task % size > 0 ? task - 1 : -1).filter(it -> it >= 0));
            case "after-random", "graph-random" -> new Flows(size, task ->
                    IntStream.rangeClosed(0, draw(task, 3, 3))
                            .map(n -> task - 1 - draw(task, n, Math.min(task, WINDOW))));
            default -> null;
        };
    }

    private void compute(int task) {
        long sum = task;
        for (int edge = starts[task]; edge < starts[task + 1]; edge++) sum += values[before[edge]];
        values[task] = Contender.mix(sum);
    }

    /** Creates every task, and returns what lets them start and waits for the last. */
    private Runnable make(ForkJoinPool pool) {
        CompletableFuture<Void> gate = new CompletableFuture<>();
        CompletableFuture<?>[] ends = new CompletableFuture<?>[values.length];
        for (int i = 0; i < ends.length; i++) {
            int task = i, first = starts[task], count = starts[task + 1] - first;
            Runnable work = () -> compute(task);
            ends[task] = switch (count) {
                case 0 -> gate.thenRunAsync(work, pool);
                case 1 -> ends[before[first]].thenRunAsync(work, pool);
                case 2 -> ends[before[first]].runAfterBothAsync(ends[before[first + 1]], work, pool);
                default -> {
                    CompletableFuture<?>[] all = new CompletableFuture<?>[count];
                    for (int n = 0; n < count; n++) all[n] = ends[before[first + n]];
                    yield CompletableFuture.allOf(all).thenRunAsync(work, pool);
                }
            };
        }
        CompletableFuture<?> last = ends[ends.length - 1];
        return () -> {
            gate.complete(null);
            last.join();
        };
    }

    private static long liveBytes() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }

    static Contender.Workload prepare(String name, int size, ForkJoinPool pool) {
        Flows plan = named(name, size);
        if (plan == null) return null;
        long empty = liveBytes();
        Runnable first = plan.make(pool);
        double bytes = (double) (liveBytes() - empty) / plan.values.length;
        first.run();
        return new Contender.Workload(false, () -> Arrays.fill(plan.values, 0),
                () -> plan.make(pool).run(), () -> plan.values[plan.values.length - 1],
                () -> " task-bytes=" + bytes + " workers=" + pool.getPoolSize());
    }
}
