/** Makes 500 MB of garbage in five seconds, and keeps none of it. */
public class Garbage {
    static volatile byte[] last;

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 5000; i++) {
            last = new byte[100_000];
            Thread.sleep(1);
        }
    }
}
