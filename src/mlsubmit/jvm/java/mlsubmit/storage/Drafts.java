package mlsubmit.storage;

import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;

/**
 * The folder beside a remote target in which its next content is made.
 *
 * An output has pieces, whose names differ in a suffix: the data, its sidecar and so on. To replace
 * them, a journal is written, the old pieces move into the draft, and then the new ones move out,
 * the data last. So whoever finds a draft can tell how far that has come.
 */
public final class Drafts {
    public static final String OLD = "old";
    private static final String JOURNAL = "journal";

    /** `ready` is the name that the new pieces begin with. The first suffix is that of the data. */
    public static void writeJournal(FileSystem files, Path draft, String target, String ready, List<String> suffixes) throws IOException {
        OutputStream out = files.create(new Path(draft, JOURNAL));
        try {
            out.write((target + "\n" + ready + "\n" + String.join("\n", suffixes) + "\n.").getBytes("UTF-8"));
        } finally {
            out.close();
        }
    }

    /** Removes each draft in the folder whose name has one of the prefixes. Returns those that may hold the only copy of a result. */
    public static List<Object> sweep(FileSystem files, Path folder, String[] prefixes) throws IOException {
        List<Object> kept = new ArrayList<Object>();
        FileStatus[] entries;
        try {
            entries = prefixes.length == 0 ? new FileStatus[0] : files.listStatus(folder);
        } catch (FileNotFoundException absent) {
            return kept;
        }
        for (FileStatus entry : entries) {
            for (String prefix : prefixes) {
                if (!entry.getPath().getName().startsWith(prefix)) continue;
                if (undo(files, entry.getPath())) files.delete(entry.getPath(), true);
                else kept.add(entry.getPath().toString());
            }
        }
        return kept;
    }

    /** Gives the target its old content back if the replacement was cut short. False if that is not safe. */
    private static boolean undo(FileSystem files, Path draft) throws IOException {
        String[] journal = readJournal(files, new Path(draft, JOURNAL));
        if (journal == null) return true;
        String target = journal[0];
        String ready = journal[1];
        if (!files.exists(new Path(ready + journal[2]))) return true;
        // An object store was copying, or another job has been here since.
        if (files.exists(new Path(target + journal[2]))) return !files.exists(new Path(draft, OLD + journal[2]));
        for (int i = 2; i < journal.length - 1; i++) {
            if (!files.exists(new Path(ready + journal[i]))) files.delete(new Path(target + journal[i]), true);
        }
        for (FileStatus entry : files.listStatus(draft)) {
            String name = entry.getPath().getName();
            if (name.startsWith(OLD) && !files.rename(entry.getPath(), new Path(target + name.substring(OLD.length())))) return false;
        }
        return true;
    }

    /** Null unless it is whole, since nothing moves before that. */
    private static String[] readJournal(FileSystem files, Path file) throws IOException {
        if (!files.exists(file)) return null;
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        IOUtils.copyBytes(files.open(file), bytes, 4096, true);
        String text = bytes.toString("UTF-8");
        return text.endsWith("\n.") ? text.split("\n") : null;
    }
}
