import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.stream.IntStream;

/** Keeps 300 direct buffers of 100 kB, amid threads, garbage and caught null pointers. */
public class Buffers {
    static int lengthOrZero(String text) {
        try {
            return text.length();
        } catch (NullPointerException error) {
            return 0;
        }
    }

    public static void main(String[] arguments) throws Exception {
        var kept = new ArrayList<ByteBuffer>();
        long sum = 0;
        for (int step = 0; step < 300; step++) {
            kept.add(ByteBuffer.allocateDirect(100_000));
            sum += IntStream.range(0, 5000).parallel()
                       .map(i -> lengthOrZero(i % 1000 == 0 ? null : "n" + i)).sum();
            Thread.sleep(20);
        }
        System.out.println(sum + " " + kept.size() + " " + new ProcessBuilder("true").start().waitFor());
    }
}
