package mlsubmit.tables;

import java.util.regex.Pattern;

/** A frame's text as the runtime has it from a CSV, so that it can write it as one. See frames.py. */
final class FrameText {
    /** As STAND_INS in sidecar.py. */
    private static final String[][] STAND_INS = {
        {"\u241b", "\u241be"}, {"\u240a", "\u241bn"}, {"\u240d", "\u241br"}, {"\n", "\u240a"}, {"\r", "\u240d"}
    };
    private static final Pattern SPECIAL = Pattern.compile("^[\\x00- ]|[\\x00- ]\\z|[\",\\r\\n]");

    static String forRuntime(String text) {
        if (text == null) return null;
        if (SPECIAL.matcher(text).find()) text = '"' + text.replace("\"", "\"\"") + '"';
        for (String[] pair : STAND_INS) text = text.replace(pair[0], pair[1]);
        return text;
    }

    /** An empty text is missing. */
    static String fromRuntime(String text) {
        for (int i = STAND_INS.length - 1; i >= 0; i--) text = text.replace(STAND_INS[i][1], STAND_INS[i][0]);
        if (text.length() > 1 && text.startsWith("\"") && text.endsWith("\"")) {
            String inner = text.substring(1, text.length() - 1);
            if (inner.replace("\"\"", "").indexOf('"') < 0) text = inner.replace("\"\"", "\"");
        }
        return text.isEmpty() ? null : text;
    }
}
