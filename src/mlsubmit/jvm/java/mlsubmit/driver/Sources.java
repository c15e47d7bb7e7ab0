package mlsubmit.driver;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** The text of source()d files, which the parser looks up here before it tries the disk. */
@SuppressWarnings("serial")
final class Sources extends HashMap<Object, Object> {
    private final Configuration hadoop;
    private final String remoteScript;

    Sources(Map<?, ?> texts, String remoteScript, Configuration hadoop) {
        this.hadoop = hadoop;
        this.remoteScript = remoteScript;
        putAll(texts);
    }

    /** The launcher cannot see the neighbours of a script on HDFS, so they are found here. */
    public Object get(Object asked) {
        // SystemML puts "./" in front even where it is there already.
        Object name = ((String) asked).startsWith("././") ? ((String) asked).substring(2) : asked;
        if (remoteScript == null || containsKey(name) || ((String) name).contains("scripts/builtin/")) {
            return super.get(name);
        }
        try {
            Path neighbour = new Path(new Path(remoteScript).getParent(), (String) name);
            return neighbour.getFileSystem(hadoop).exists(neighbour) ? read(neighbour, hadoop) : null;
        } catch (IOException e) {
            throw new RuntimeException(e);
        }
    }

    static String read(Path path, Configuration hadoop) throws IOException {
        String text = PartFiles.text(path, hadoop).replace("\r\n", "\n") + "\n";
        return text.charAt(0) == (char) 0xfeff ? text.substring(1) : text;
    }
}
