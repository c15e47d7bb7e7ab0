package mlsubmit.storage;

import java.io.IOException;
import java.util.Set;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Knows the tables whose folders hold dead rows too, which only a log tells apart. As tables/tablelogs.py does. */
public final class TableLogs {
    private static final String[][] LOGS = {{"_delta_log", "Delta Lake"}, {".hoodie", "Hudi"}, {"_spark_metadata", "Spark streaming"}};
    private static final String ACID_PART = "((delete_)?delta_\\d{7}|base)_\\d{7}(_v?\\d+)?";

    /** The format and the root of the table that the folder is or lies in, or null. `seen` gets the folders that it has tried. */
    public static String[] around(FileSystem files, Path folder, Set<Object> seen) {
        for (Path each = folder; each != null && seen.add(each); each = each.getParent()) {
            String name = each.getName();
            if (name.contains("=")) continue; // a partition
            if (name.matches(ACID_PART)) return new String[] {"Hive ACID", each.getParent().toString()};
            if (name.equals("data") && hasIcebergLog(files, each.getParent())) return new String[] {"Iceberg", each.getParent().toString()};
            for (int i = 0; i < LOGS.length; i++) {
                if (exists(files, new Path(each, LOGS[i][0]))) return new String[] {LOGS[i][1], each.toString()};
            }
        }
        return null;
    }

    public static boolean isDelta(FileSystem files, Path folder) {
        return exists(files, new Path(folder, LOGS[0][0]));
    }

    /** Whether a job is still writing into the table that this folder is, or is a partition of, or has died doing so. */
    static boolean isUnfinished(FileSystem files, Path folder, Set<Object> seen) throws IOException {
        while (folder.getName().contains("=")) folder = folder.getParent();
        Path temporary = new Path(folder, "_temporary");
        if (!seen.add(temporary) || !exists(files, temporary)) return false;
        return !exists(files, new Path(folder, "_SUCCESS")) || files.listFiles(temporary, true).hasNext();
    }

    private static boolean hasIcebergLog(FileSystem files, Path root) {
        try {
            for (FileStatus entry : files.listStatus(new Path(root, "metadata"))) {
                if (entry.getPath().getName().matches(".*\\.metadata\\.json(\\.gz)?|version-hint\\.text")) return true;
            }
            return false;
        } catch (IOException absentOrClosed) {
            return false;
        }
    }

    /** A folder above the user's own may be closed to them. */
    private static boolean exists(FileSystem files, Path path) {
        try {
            return files.exists(path);
        } catch (IOException closed) {
            return false;
        }
    }
}
