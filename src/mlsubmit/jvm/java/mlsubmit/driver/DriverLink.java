package mlsubmit.driver;

import java.io.IOException;

/** An executor's way to ask its driver. Plugin.java sets it up, and answers. */
public abstract class DriverLink {
    private static volatile DriverLink link;

    protected abstract Object send(Object[] question) throws Exception;

    public static void use(DriverLink toDriver) {
        link = toDriver;
    }

    /** False in a driver, also while it runs the tasks of a local master. */
    public static boolean isExecutor() {
        return link != null;
    }

    public static Object ask(Object[] question) throws IOException {
        try {
            return link.send(question);
        } catch (Exception e) {
            throw new IOException("the driver does not answer", e);
        }
    }
}
