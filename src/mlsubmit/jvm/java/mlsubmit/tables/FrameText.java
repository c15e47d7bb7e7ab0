package mlsubmit.tables;

import java.util.regex.Pattern;

/** A frame's text as the runtime has it from a CSV, so that it can write it as one. See frames.py. */
final class FrameText {
    private static final char LINE_FEED = 0x240a;
    private static final char CARRIAGE_RETURN = 0x240d;
    private static final Pattern SPECIAL = Pattern.compile("^[\\x00- ]|[\\x00- ]\\z|[\",\\r\\n]");

    static String forRuntime(String text) {
        if (text == null || !SPECIAL.matcher(text).find()) return text;
        return ('"' + text.replace("\"", "\"\"") + '"').replace('\n', LINE_FEED).replace('\r', CARRIAGE_RETURN);
    }

    /** An empty text is missing. */
    static String fromRuntime(String given) {
        String text = given.replace(LINE_FEED, '\n').replace(CARRIAGE_RETURN, '\r');
        if (text.length() > 1 && text.startsWith("\"") && text.endsWith("\"")) {
            String inner = text.substring(1, text.length() - 1);
            if (inner.replace("\"\"", "").indexOf('"') < 0) text = inner.replace("\"\"", "\"");
        }
        return text.isEmpty() ? null : text;
    }
}
