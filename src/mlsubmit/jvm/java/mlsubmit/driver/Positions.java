package mlsubmit.driver;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.sysds.parser.DMLProgram;
import org.apache.sysds.parser.ParseInfo;

/** The compiler's copies of an operation keep its lines and columns but lose its file. This finds it again. */
public final class Positions {
    private final Map<String, String> files = new HashMap<String, String>();

    /** `program` is fresh from the parser. */
    Positions(DMLProgram program) throws Exception {
        for (Object each : Arguments.nodes(program, ParseInfo.class)) {
            ParseInfo node = (ParseInfo) each;
            if (node.getFilename() == null) continue;
            String span = span(node.getBeginLine(), node.getBeginColumn(), node.getEndLine(), node.getEndColumn());
            boolean isAmbiguous = files.containsKey(span) && !node.getFilename().equals(files.get(span));
            files.put(span, isAmbiguous ? null : node.getFilename());
        }
    }

    /** The file, or null if it cannot be told, and the line. */
    public Object place(String file, int line, int column, int endLine, int endColumn) {
        Object found = file != null ? file : files.get(span(line, column, endLine, endColumn));
        return Arrays.asList(new Object[] {line > 0 ? found : null, Integer.valueOf(line)});
    }

    private static String span(int line, int column, int endLine, int endColumn) {
        return line + ":" + column + "-" + endLine + ":" + endColumn;
    }
}
