import java.text.SimpleDateFormat;
import java.util.Date;
import org.slf4j.ILoggerFactory;
import org.slf4j.IMarkerFactory;
import org.slf4j.Logger;
import org.slf4j.Marker;
import org.slf4j.event.Level;
import org.slf4j.helpers.BasicMDCAdapter;
import org.slf4j.helpers.BasicMarkerFactory;
import org.slf4j.helpers.LegacyAbstractLogger;
import org.slf4j.helpers.MessageFormatter;
import org.slf4j.spi.MDCAdapter;
import org.slf4j.spi.SLF4JServiceProvider;

/** Warnings and errors to stderr. Log4j 2 takes longer to start than a short script to run. */
public final class PlainLogging implements SLF4JServiceProvider, ILoggerFactory {
    private static final boolean INFO = Boolean.getBoolean("mlsubmit.log.info");
    private final IMarkerFactory markers = new BasicMarkerFactory();
    private final MDCAdapter context = new BasicMDCAdapter();

    public void initialize() {}
    public String getRequestedApiVersion() { return "2.0"; }
    public ILoggerFactory getLoggerFactory() { return this; }
    public IMarkerFactory getMarkerFactory() { return markers; }
    public MDCAdapter getMDCAdapter() { return context; }
    public Logger getLogger(String name) { return new Plain(name); }

    private static final class Plain extends LegacyAbstractLogger {
        Plain(String name) { this.name = name; }
        public boolean isTraceEnabled() { return false; }
        public boolean isDebugEnabled() { return false; }
        public boolean isInfoEnabled() { return PlainLogging.INFO; }
        public boolean isWarnEnabled() { return true; }
        public boolean isErrorEnabled() { return true; }
        protected String getFullyQualifiedCallerName() { return null; }

        protected void handleNormalizedLoggingCall(Level level, Marker marker, String pattern, Object[] args, Throwable thrown) {
            String time = new SimpleDateFormat("yy/MM/dd HH:mm:ss").format(new Date());
            String source = name.substring(name.lastIndexOf('.') + 1);
            System.err.println(time + " " + level + " " + source + ": " + MessageFormatter.basicArrayFormat(pattern, args));
            if (thrown != null) thrown.printStackTrace();
        }
    }
}
