import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.CRC32;

/** Garbage collection, compiled code, faults that become exceptions, threads and native calls. */
public class Work {
    record Node(Node left, Node right) {}

    static Node tree(int depth) {
        return depth == 0 ? new Node(null, null) : new Node(tree(depth - 1), tree(depth - 1));
    }

    static int size(Node node) {
        return node.left == null ? 1 : 1 + size(node.left) + size(node.right);
    }

    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static long work(int seed) {
        var checksum = new CRC32();
        for (int i = 0; i < 20; i++) {
            try {
                checksum.update(size(i % 7 == 6 ? null : tree(12 + seed % 2)));
            } catch (NullPointerException error) {
                checksum.update(error.getStackTrace().length);
            }
            checksum.update(Double.toString(StrictMath.sin(seed + i)).getBytes());
        }
        return checksum.getValue();
    }

    public static void main(String[] arguments) throws Exception {
        var pool = Executors.newFixedThreadPool(3);
        List<Future<Long>> results = new ArrayList<>();
        for (int i = 0; i < 6; i++) {
            int seed = i;
            results.add(pool.submit(() -> work(seed)));
        }
        System.gc();
        for (var result : results) System.out.println(result.get());
        pool.shutdown();
        try {
            descend(0);
        } catch (StackOverflowError error) {
            System.out.println("overflow");
        }
    }
}
