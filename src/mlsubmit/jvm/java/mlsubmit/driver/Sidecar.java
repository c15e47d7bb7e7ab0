package mlsubmit.driver;

import java.io.IOException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** The .mtd file that the runtime has written beside an output. */
public final class Sidecar {
    final String json;

    private Sidecar(String json) {
        this.json = json;
    }

    /** The runtime gives Matrix Market none. */
    public static Sidecar of(Path data, Configuration hadoop) throws IOException {
        Path path = data.suffix(".mtd");
        return new Sidecar(path.getFileSystem(hadoop).exists(path) ? PartFiles.text(path, hadoop) : "{\"format\": \"mm\"}");
    }

    /** Empty if there is no such field. */
    public String text(String name) {
        Matcher field = Pattern.compile("\"" + name + "\"\\s*:\\s*(?:\"([^\"]*)|([-\\w]+))").matcher(json);
        return !field.find() ? "" : field.group(1) == null ? field.group(2) : field.group(1);
    }

    /** A .csv file may have any separator. */
    boolean hasFormat(String format) {
        return format.equals("tsv") ? text("format").equals("csv") && text("sep").matches("\t|\\\\t") : text("format").equals(format);
    }

    public long number(String name, long otherwise) {
        return text(name).matches("[0-9]+") ? Long.parseLong(text(name)) : otherwise;
    }
}
