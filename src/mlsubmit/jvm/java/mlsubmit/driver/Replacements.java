package mlsubmit.driver;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import mlsubmit.storage.Drafts;
import mlsubmit.storage.TableLogs;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * The outputs that go to a table or to a URI. Files are made as drafts beside their targets. Only when
 * all outputs are whole do they take their places: the files by renaming, and then the tables.
 */
final class Replacements {
    private static final String CONVERT = "value = read($from)\nwrite(value, $to, format=$format)\n";

    private final Request[] exports;
    private final Engine engine;
    private final Frames frames;
    /** For each export, either the file that is to take the target's place, or its table. */
    private final String[] ready;
    private final Target[] tables;
    /** The renames so far, as the export, the old name and the new one. */
    private final List<Object> renamed = new ArrayList<Object>();
    private boolean mayDiscard = true;

    Replacements(Request[] exports, Engine engine, Frames frames) {
        this.exports = exports;
        this.engine = engine;
        this.frames = frames;
        ready = new String[exports.length];
        tables = new Target[exports.length];
    }

    /** Before the script, so that no work is lost to a target that cannot be written. */
    void check(String[] staleDrafts) throws Throwable {
        for (int i = 0; i < exports.length; i++) {
            Request export = exports[i];
            String[] table = tableOf(export);
            if (table != null) tables[i] = (Target) Members.CHECK_TABLE.call(null, export, table);
            if (export.text("draft") == null) continue;
            Path draft = new Path(export.text("draft"));
            for (Object kept : Drafts.sweep(files(export), draft.getParent(), staleDrafts)) {
                frames.send("warning", "a job was killed while it replaced an output; what was there before is in " + kept);
            }
            if (table == null) checkTarget(export, "");
            if (table == null && export.text("keys") != null && export.text("format").equals("any")) {
                throw new Refusal(2, "--keep cannot be applied to output " + export.text("name") + ": the runtime itself writes " + export.text("target"),
                    "end the name with .parquet, .orc or .csv");
            }
            if (!files(export).mkdirs(draft)) throw new IOException("cannot make the folder " + draft);
            // SIGTERM ends the JVM without coming by here again.
            draft.getFileSystem(GuardRemote.unguarded).deleteOnExit(draft);
        }
    }

    void prepare() throws Throwable {
        for (int i = 0; i < exports.length; i++) {
            Request export = exports[i];
            String written = export.text("written");
            if (tables[i] == null && export.text("format").equals("any")) {
                // The script may also have added to the path, as in $B + "_log".
                List<?> suffixes = suffixes(export, written);
                requireWritten(export.text("name"), new Path(written + (suffixes.isEmpty() ? "" : suffixes.get(0))));
                ready[i] = written;
                continue;
            }
            requireWritten(export.text("name"), new Path(written));
            Sidecar sidecar = Sidecar.of(new Path(written), engine.hadoop);
            boolean isScalar = sidecar.text("data_type").equals("scalar");
            String format = export.text("format");
            boolean hasFormat = sidecar.hasFormat(format) || isScalar && !export.text("target").matches("(?i).*[.](jsonl|ndjson)");
            if (tables[i] == null && export.is("takes_own_format") && hasFormat) {
                ready[i] = written;
                continue;
            }
            ready[i] = tables[i] == null ? export.text("draft") + "/new" : null;
            if (tables[i] == null && !export.is("by_executors")) {
                convert(written, ready[i], format);
                continue;
            }
            if (!isScalar && !sidecar.text("format").equals("binary")) written = convert(written, written + ".binary", "binary");
            if (tables[i] == null) Members.EXPORT.call(null, export, written, ready[i], frames);
            else tables[i].prepare(written, frames);
        }
    }

    /** If one cannot take its place, the files get their old content back. */
    void commit(String[] localOutputs) throws Throwable {
        for (int i = 0; exports.length > 0 && i < localOutputs.length; i++) requireWritten(new Path(localOutputs[i]).getName(), new Path(localOutputs[i]));
        try {
            for (int i = 0; i < exports.length; i++) {
                if (tables[i] == null) replace(exports[i], ready[i]);
            }
            for (Target table : tables) {
                Lease.confirm();
                if (table != null) table.commit();
            }
        } catch (Throwable failure) {
            mayDiscard = false;
            for (int i = renamed.size() - 1; i >= 0; i--) {
                Object[] step = (Object[]) renamed.get(i);
                rename((Request) step[0], (String) step[2], (String) step[1]);
            }
            mayDiscard = true;
            throw failure;
        }
    }

    /** Removes the drafts, and with them what was replaced. */
    void discard() {
        for (int i = 0; i < exports.length; i++) {
            Request export = exports[i];
            try {
                if (tables[i] != null) tables[i].release();
                if (export.text("draft") == null) continue;
                Path draft = new Path(export.text("draft"));
                draft.getFileSystem(GuardRemote.unguarded).cancelDeleteOnExit(draft);
                if (mayDiscard) files(export).delete(draft, true);
                else frames.send("warning", "what was at " + export.text("target") + " may now be under " + draft);
            } catch (Throwable e) {
                e.printStackTrace();
            }
        }
    }

    private void replace(Request export, String draft) throws Throwable {
        String target = new Path(export.text("target")).toString();
        FileSystem files = files(export);
        Path folder = new Path(export.text("draft"));
        List<String> suffixes = suffixes(export, draft);
        Set<Object> replaced = new LinkedHashSet<Object>();
        for (Object suffix : suffixes) {
            checkTarget(export, (String) suffix);
            replaced.add(suffix);
            if (!((String) suffix).endsWith(".mtd")) replaced.add(suffix + ".mtd");
        }
        // From here on the folder holds what must outlive a kill.
        folder.getFileSystem(GuardRemote.unguarded).cancelDeleteOnExit(folder);
        Drafts.writeJournal(files, folder, target, draft, suffixes);
        for (Object suffix : replaced) {
            if (files.exists(new Path(target + suffix))) step(export, target + suffix, folder + "/" + Drafts.OLD + suffix);
        }
        for (int i = suffixes.size() - 1; i >= 0; i--) step(export, draft + suffixes.get(i), target + suffixes.get(i));
    }

    /** Of the pieces in the draft whose paths begin with `ready`, in order. */
    private List<String> suffixes(Request export, String ready) throws IOException {
        String stem = new Path(ready).getName();
        List<String> found = new ArrayList<String>();
        for (FileStatus entry : files(export).listStatus(new Path(export.text("draft")))) {
            String name = entry.getPath().getName();
            if (name.startsWith(stem)) found.add(name.substring(stem.length()));
        }
        Collections.sort(found);
        return found;
    }

    private void step(Request export, String from, String to) throws Throwable {
        Lease.confirm();
        rename(export, from, to);
        renamed.add(new Object[] {export, from, to});
    }

    private void rename(Request export, String from, String to) throws Throwable {
        if (!files(export).rename(new Path(from), new Path(to))) throw new IOException("could not rename " + from + " to " + to);
    }

    private void checkTarget(Request export, String suffix) throws IOException, Refusal {
        String obstacle = export.is("overwrite") ? null : WriteGuard.obstacle(files(export), new Path(export.text("target")).suffix(suffix));
        if (obstacle != null) throw new Refusal(2, "output " + export.text("name") + " would " + obstacle, "choose another path, or allow it with --overwrite");
    }

    private void requireWritten(String name, Path path) throws IOException, Refusal {
        if (!path.getFileSystem(engine.hadoop).exists(path)) {
            throw new Refusal(1, "the script ended without writing $" + name, "it needs a write(..., $" + name + ")");
        }
        if (PartFiles.of(path, engine.hadoop).length == 0 && Sidecar.of(path, engine.hadoop).number("rows", 0L) > 0) throw PartFiles.unshared(path);
    }

    private String convert(String from, String to, String format) throws Throwable {
        HashMap<String, String> names = new HashMap<String, String>();
        names.put("from", "\"" + from + "\"");
        names.put("to", "\"" + to + "\"");
        names.put("format", "\"" + format + "\"");
        engine.executeOwn(CONVERT, names, false);
        return to;
    }

    private FileSystem files(Request export) throws IOException {
        return new Path(export.text("target")).getFileSystem(engine.hadoop);
    }

    /** The quoted parts of the name of the target's table, or null for plain files. */
    private String[] tableOf(Request export) throws IOException {
        if (export.text("format").equals("table")) return export.texts("table");
        Path target = new Path(export.text("target"));
        if (!TableLogs.isDelta(files(export), target)) return null;
        return new String[] {"delta", "`" + files(export).makeQualified(target).toString().replace("`", "``") + "`"};
    }
}
