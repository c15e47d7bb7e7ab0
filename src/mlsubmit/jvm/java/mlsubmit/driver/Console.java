package mlsubmit.driver;

import java.io.OutputStream;
import java.io.PrintStream;

/** Stands in for System.out, and tells the script's prints from the runtime's by their caller. */
final class Console extends PrintStream {
    private static final Callers CALLERS = new Callers();
    private static final String WARNING = "mlsubmit: warning: ";
    private final Frames frames;
    private final boolean mayWarn;

    /** Unless it `separates`, all counts as the script's, as it does in the stock runtime. Only our own scripts `mayWarn`. */
    Console(Frames frames, boolean separates, boolean mayWarn) throws Exception {
        super(new Rest(frames, separates ? "report" : "out"), true, "UTF-8");
        this.frames = frames;
        this.mayWarn = mayWarn;
    }

    public void println(String line) {
        String caller = CALLERS.outsideConsole();
        if (mayWarn && line != null && line.startsWith(WARNING)) {
            frames.send("warning", line.substring(WARNING.length()));
        } else if (caller.endsWith(".UnaryScalarCPInstruction") || caller.endsWith(".ScalarBuiltinNaryCPInstruction")) {
            frames.printLine(line);
        } else if (caller.equals("mlsubmit.corrections.Printing")) {
            frames.send("warning", line);
        } else if (caller.endsWith(".ScriptExecutorUtils")) {
            frames.send("stats", line);
        } else {
            super.println(Secrets.hidden(line));
        }
    }

    /** Never installed: it is the only cheap view of the stack that Java 8 also has. */
    @SuppressWarnings("removal")
    private static final class Callers extends SecurityManager {
        String outsideConsole() {
            Class<?>[] stack = getClassContext();
            for (int i = 0; i < stack.length; i++) {
                if (!stack[i].getName().startsWith("mlsubmit.driver.Console")) return stack[i].getName();
            }
            return "";
        }
    }

    private static final class Rest extends OutputStream {
        private final Frames frames;
        private final String kind;

        Rest(Frames frames, String kind) {
            this.kind = kind;
            this.frames = frames;
        }

        public void write(int oneByte) {
            write(new byte[] {(byte) oneByte}, 0, 1);
        }

        public void write(byte[] bytes, int offset, int length) {
            frames.send(kind, bytes, offset, length);
        }
    }
}
