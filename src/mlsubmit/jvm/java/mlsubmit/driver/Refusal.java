package mlsubmit.driver;

/** A failure whose exit code, cause and remedy are known where it is found. */
@SuppressWarnings("serial")
public final class Refusal extends Exception {
    final int code;
    final String hint;

    public Refusal(int code, String cause, String hint) {
        super(cause);
        this.code = code;
        this.hint = hint;
    }
}
