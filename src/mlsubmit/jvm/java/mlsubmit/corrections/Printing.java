package mlsubmit.corrections;

import java.math.BigDecimal;
import java.math.MathContext;
import java.text.DecimalFormat;
import java.text.FieldPosition;

/** What print() and toString() show of a matrix, where the script has not said how. */
@SuppressWarnings("serial")
public final class Printing extends DecimalFormat {
    /** In place of a number of decimals. */
    public static final int SIGNIFICANT = -2;
    private static final MathContext DIGITS = new MathContext(4);

    public Printing() {
        setGroupingUsed(false);
        setMinimumFractionDigits(3);
        setMaximumFractionDigits(3);
    }

    /** Three decimals, as in the stock runtime, but more for a number that they would leave under three digits. */
    public StringBuffer format(double number, StringBuffer text, FieldPosition field) {
        if (!(Math.abs(number) < 0.1)) return super.format(number, text, field);
        BigDecimal rounded = new BigDecimal(number).round(DIGITS).stripTrailingZeros();
        return rounded.scale() <= 3 ? super.format(number, text, field) : text.append(rounded.toString());
    }

    /** The driver makes a warning of what this class prints. */
    public static void warnOfCut(long rows, long columns, int shownRows, int shownColumns) {
        System.out.println("only " + Math.min(rows, shownRows) + " x " + Math.min(columns, shownColumns) + " of " + rows + " x " + columns
            + " cells are shown; toString(X, rows=" + rows + ", cols=" + columns + ") shows all");
    }

    /** For print(a, b), where `a` is no format. */
    public static String joined(String first, Object[] others) {
        StringBuilder text = new StringBuilder(first);
        for (Object other : others) text.append(' ').append(other instanceof Boolean ? other.toString().toUpperCase() : other);
        return text.toString();
    }
}
