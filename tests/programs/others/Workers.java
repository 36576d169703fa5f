// Threads, direct buffers, native zlib, faults that the JVM catches as SIGSEGV, and a child.
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.TreeMap;
import java.util.concurrent.FutureTask;
import java.util.zip.Deflater;

public class Workers {
    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    static long work(int seed) {
        long sum = 0;
        for (int round = 1; round <= 100; round++) {
            var rows = new TreeMap<Integer, String>();
            for (int i = 0; i < 5000; i++)
                rows.put(i * seed, round + "-" + i);
            var deflater = new Deflater();
            deflater.setInput(rows.toString().getBytes());
            deflater.finish();
            sum += deflater.deflate(ByteBuffer.allocateDirect(round * 4099));
            deflater.end();
            try {
                sum += rows.get(-round).length();
            } catch (NullPointerException expected) {
                sum++;
            }
        }
        try {
            return recurse(0);
        } catch (StackOverflowError expected) {
            return sum;
        }
    }

    public static void main(String[] arguments) throws Exception {
        var tasks = new ArrayList<FutureTask<Long>>();
        for (int seed : new int[] {1, 2, 3}) {
            var task = new FutureTask<>(() -> work(seed));
            new Thread(task).start();
            tasks.add(task);
        }
        for (var task : tasks)
            System.out.println(task.get());
        System.gc();
        System.out.println(new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
    }
}
