package mlsubmit.driver;

/** Keeps the job's secrets out of Spark's own records, and out of all that a remote driver sends. options/redaction.py defines them. */
final class Secrets {
    private static final String REDACTED = "*********(redacted)";
    private static final String SPARKS_PATTERN = "spark.redaction.regex";
    private static final char MARK = (char) 0x1f;

    /** The longest first. */
    private static volatile String[] texts = new String[0];

    /** Call before there is a SparkContext. */
    static void begin(Request request) {
        texts = request.texts("secrets");
        System.getProperties().putAll(request.map("properties"));
        String ours = request.text("secret_pattern");
        String sites = System.getProperty(SPARKS_PATTERN);
        if (ours == null || sites != null && sites.endsWith(ours)) return;
        System.setProperty(SPARKS_PATTERN, sites == null ? ours : "(?:" + sites + ")|" + ours);
    }

    static boolean exist() {
        return texts.length > 0;
    }

    static String hidden(String text) {
        return replaced(text, false);
    }

    /** Each secret leaves its number, from which a launcher that knows it puts it back for its own stdout. */
    static String numbered(String text) {
        return replaced(text, true);
    }

    private static String replaced(String text, boolean numbers) {
        String[] secrets = texts;
        if (secrets.length == 0) return text;
        StringBuilder result = new StringBuilder();
        for (int at = 0; at < text.length(); ) {
            int found = 0;
            while (found < secrets.length && !text.startsWith(secrets[found], at)) found++;
            if (found == secrets.length) {
                result.append(text.charAt(at++));
                continue;
            }
            result.append(REDACTED);
            if (numbers) result.append(MARK).append(found).append(MARK);
            at += secrets[found].length();
        }
        return result.toString();
    }
}
