package mlsubmit.corrections;

import org.apache.sysds.runtime.DMLRuntimeException;

/** Text in the place of a number or of a truth value. */
public final class Texts {
    public static double number(String text) {
        if (text.matches("(?i)true|false")) return text.equalsIgnoreCase("true") ? 1 : 0;
        if (text.matches("[-+]?((\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?|NaN|Infinity)")) return Double.parseDouble(text);
        throw new DMLRuntimeException("the text \"" + text + "\" stands where a number, TRUE or FALSE is needed");
    }
}
