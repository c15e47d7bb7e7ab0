import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What the launcher asks for: length-prefixed UTF-8 keys and values. A key may repeat. */
final class Request {
    private final Map values = new HashMap();

    Request(File file) throws IOException {
        DataInputStream in = new DataInputStream(new BufferedInputStream(new FileInputStream(file)));
        try {
            for (int left = in.readInt(); left > 0; left--) {
                String key = readText(in);
                if (!values.containsKey(key)) values.put(key, new ArrayList());
                ((List) values.get(key)).add(readText(in));
            }
        } finally {
            in.close();
        }
    }

    private static String readText(DataInputStream in) throws IOException {
        byte[] bytes = new byte[in.readInt()];
        in.readFully(bytes);
        return new String(bytes, "UTF-8");
    }

    boolean has(String key) {
        return values.containsKey(key);
    }

    /** The first value, or null. */
    String get(String key) {
        return has(key) ? all(key)[0] : null;
    }

    /** Every value in order; a map is laid out as name, value, name, value. */
    String[] all(String key) {
        return has(key) ? (String[]) ((List) values.get(key)).toArray(new String[0]) : new String[0];
    }
}
