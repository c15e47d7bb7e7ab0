package mlsubmit.tables;

import mlsubmit.driver.Frames;
import mlsubmit.driver.Request;

/** Adds up the tallies of a scan's splits, and warns of what a local file would draw a warning for. */
final class Findings {
    private final Scan scan;
    private final Frames frames;

    Findings(Scan scan, Frames frames) {
        this.scan = scan;
        this.frames = frames;
    }

    int[] seen(int projection) {
        int[] seen = new int[scan.splits[0].tallies[projection].seen.length];
        for (Split split : scan.splits) {
            for (int i = 0; i < seen.length; i++) seen[i] |= split.tallies[projection].seen[i];
        }
        return seen;
    }

    long nonZeros(int projection) {
        long count = 0;
        for (Split split : scan.splits) count += split.tallies[projection].nonZeros;
        return count;
    }

    void warnOfEmptyRows() {
        long count = 0;
        String first = null;
        for (Split split : scan.splits) {
            if (first == null && split.emptyRows > 0) first = scan.place(split, split.firstEmptyRow);
            count += split.emptyRows;
        }
        if (count > 0) warn(0, "empty_rows", new String[] {"count", String.valueOf(count), "place", first});
    }

    void warnOf(int projection) {
        Request wanted = scan.source.objects("projections")[projection];
        String[] names = wanted.texts("names");
        boolean isFrame = wanted.text("kind").equals("frame");
        long nulls = 0;
        long lineBreaks = 0;
        String firstNull = null;
        String[] stray = null;
        for (Split split : scan.splits) {
            Tally tally = split.tallies[projection];
            if (firstNull == null && tally.nulls > 0) firstNull = scan.place(split, tally.nullLine) + ", column " + Fault.shown(names[tally.nullColumn]);
            if (stray == null && tally.stray != null) {
                stray = new String[] {"column", Fault.shown(names[tally.strayColumn]), "cell", Fault.shown(tally.stray), "place", scan.place(split, tally.strayLine)};
            }
            nulls += tally.nulls;
            lineBreaks += tally.lineBreaks;
        }
        if (stray != null) warn(projection, "late_text", stray);
        String cells = nulls + " empty or NA cell" + (nulls > 1 ? "s" : "");
        if (nulls > 0) warn(projection, "nulls_in_" + wanted.text("kind"), new String[] {"cells", cells, "place", firstNull});
        if (lineBreaks > 0) warn(projection, "line_breaks", new String[] {"count", String.valueOf(lineBreaks)});
        int[] seen = seen(projection);
        boolean isTyped = !scan.source.text("format").equals("csv");
        for (int i = 0; i < seen.length; i++) {
            String[] column = {"column", Fault.shown(names[i])};
            if (isFrame && isTyped && (seen[i] & Cells.CODE) != 0) warn(projection, "passed_as_text", column);
            if (!isFrame && (seen[i] & Cells.ROUNDED) != 0) warn(projection, "rounded", column);
        }
    }

    /** A command that has no use for a warning gives it no words. */
    private void warn(int projection, String code, String[] values) {
        Fault warning = new Fault(code, values);
        warning.projection = projection;
        String message = warning.worded(scan.source)[0];
        if (!message.isEmpty()) frames.send("warning", scan.subject(projection) + ": " + message);
    }
}
