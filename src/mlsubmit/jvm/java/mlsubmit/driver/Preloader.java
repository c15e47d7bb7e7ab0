package mlsubmit.driver;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarFile;
import javax.xml.parsers.DocumentBuilderFactory;

/**
 * Does on a second core what a new JVM would soon wait for. It touches no class of Hadoop, Spark or
 * the runtime but the generated parser, since two threads that initialise those could deadlock.
 */
final class Preloader extends Thread {
    /** Java shares a JAR's index for as long as someone has it open. */
    private static final List<Object> OPENED = new ArrayList<Object>();

    Preloader() {
        setDaemon(true);
    }

    public void run() {
        try {
            // The first search for a resource opens all of them, from the front.
            String[] entries = System.getProperty("java.class.path").split(File.pathSeparator);
            for (int i = entries.length - 1; i >= entries.length / 2; i--) {
                if (entries[i].endsWith(".jar")) OPENED.add(new JarFile(entries[i]));
            }
            DocumentBuilderFactory.newInstance().newDocumentBuilder();
            Class.forName(Engine.PACKAGE + ".parser.dml.DmlLexer");
            Class.forName(Engine.PACKAGE + ".parser.dml.DmlParser");
        } catch (Exception leftToTheMainThread) {
            return;
        }
    }
}
