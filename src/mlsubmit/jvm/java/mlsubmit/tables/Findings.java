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

    int[] seen(int pick) {
        int[] seen = new int[scan.splits[0].tallies[pick].seen.length];
        for (Split split : scan.splits) {
            for (int i = 0; i < seen.length; i++) seen[i] |= split.tallies[pick].seen[i];
        }
        return seen;
    }

    long nonZeros(int pick) {
        long count = 0;
        for (Split split : scan.splits) count += split.tallies[pick].nonZeros;
        return count;
    }

    void warnOfEmptyRows() {
        long count = 0;
        String first = null;
        for (Split split : scan.splits) {
            if (first == null && split.emptyRows > 0) first = scan.place(split, split.firstEmptyRow);
            count += split.emptyRows;
        }
        String input = scan.firstInput();
        if (count > 0) warn(input, count + " empty row(s) skipped, the first at " + first + "; --csv " + input + ".empty_rows=keep reads them as missing values");
    }

    void warnOf(int pick) {
        Request wanted = scan.source.objects("picks")[pick];
        String input = wanted.text("input");
        String[] names = wanted.texts("names");
        boolean isFrame = wanted.text("kind").equals("frame");
        long gaps = 0;
        long lineBreaks = 0;
        String firstGap = null;
        String stray = null;
        for (Split split : scan.splits) {
            Tally tally = split.tallies[pick];
            if (firstGap == null && tally.gaps > 0) firstGap = scan.place(split, tally.gapLine) + ", column '" + names[tally.gapColumn] + "'";
            if (stray == null && tally.stray != null) {
                stray = "column '" + names[tally.strayColumn] + "' is read as text because of " + Fault.shown(tally.stray) + " at " + scan.place(split, tally.strayLine);
            }
            gaps += tally.gaps;
            lineBreaks += tally.lineBreaks;
        }
        if (stray != null) warn(input, stray);
        if (gaps > 0) {
            warn(input, gaps + " empty or NA cell" + (gaps > 1 ? "s " : " ") + (isFrame ? "left missing" : "read as NaN") + "; the first is at " + firstGap);
        }
        if (lineBreaks > 0) warn(input, "the script sees the line breaks in " + lineBreaks + " cell(s) as " + (char) 0x240a);
        int[] seen = seen(pick);
        boolean isTyped = !scan.source.text("format").equals("csv");
        for (int i = 0; i < seen.length; i++) {
            if (isFrame && isTyped && (seen[i] & Cells.CODE) != 0) {
                warn(input, "column '" + names[i] + "' is passed as text: the runtime would round it");
            } else if (!isFrame && (seen[i] & Cells.ROUNDED) != 0) {
                warn(input, "integers beyond 2**53 in column '" + names[i] + "' are rounded to doubles; --drop leaves it out, and --keep carries it exactly");
            }
        }
    }

    private void warn(String input, String message) {
        frames.send("warning", scan.subject(input) + ": " + message);
    }
}
