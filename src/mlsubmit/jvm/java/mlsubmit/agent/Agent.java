package mlsubmit.agent;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import mlsubmit.storage.Connectors;
import mlsubmit.storage.Drafts;
import mlsubmit.storage.Storage;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.SparkHadoopUtil;

/**
 * Answers the launcher's questions about a cluster and its files, one JSON line for each: the name of a public
 * method and its arguments. It runs under spark-submit, and so with the job's own credentials.
 */
public class Agent {
    private static final FsPermission OWNER_ONLY = new FsPermission((short) 0700);
    private static final long DAY_MILLIS = 24L * 60 * 60 * 1000;
    /** YARN rejects a file whose time changes, so rival uploads of one content must agree on it. */
    private static final long FIXED_TIME = 1000000000000L;

    final SparkConf spark = new SparkConf();
    private Configuration hadoop;
    private EventLogs logs;

    /** The argument names this class, or the subclass for a cluster manager. */
    public static void main(String[] args) throws Exception {
        Agent agent = (Agent) Class.forName("mlsubmit.agent." + args[0]).getConstructor().newInstance();
        ObjectMapper json = new ObjectMapper();
        BufferedReader questions = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = questions.readLine(); line != null; line = questions.readLine()) {
            Map<?, ?> question = (Map<?, ?>) json.readValue(line, Object.class);
            Map<Object, Object> reply = record("number", question.get("number"));
            try {
                reply.put("answer", agent.getClass().getMethod((String) question.get("ask"), Map.class).invoke(agent, question));
            } catch (InvocationTargetException e) {
                e.getCause().printStackTrace();
                List<Object> causes = new ArrayList<Object>();
                for (Throwable cause = e.getCause(); cause != null; cause = cause.getCause()) causes.add(cause.toString());
                reply.put("causes", causes);
            }
            System.out.print("\nmlsubmit-agent ");
            System.out.write(json.writeValueAsBytes(reply));
            System.out.println();
            if (System.out.checkError()) break;
        }
        System.exit(0);
    }

    static Map<Object, Object> record(Object... namesAndValues) {
        Map<Object, Object> record = new HashMap<Object, Object>();
        for (int i = 0; i < namesAndValues.length; i += 2) record.put(namesAndValues[i], namesAndValues[i + 1]);
        return record;
    }

    /** The job's Hadoop settings, less the patience that makes a dead server take 15 minutes. */
    Configuration hadoop() {
        if (hadoop == null) {
            hadoop = SparkHadoopUtil.get().newConfiguration(spark);
            hadoop.setInt("ipc.client.connect.max.retries", 0);
            hadoop.setInt("ipc.client.connect.max.retries.on.timeouts", 0);
            hadoop.setInt("ipc.client.connect.timeout", 4000);
            hadoop.setInt("ipc.client.rpc-timeout.ms", 30000);
            hadoop.setInt("dfs.client.failover.max.attempts", 4);
            hadoop.setInt("yarn.client.failover-max-attempts", 4);
            hadoop.setInt("yarn.resourcemanager.connect.max-wait.ms", 1500);
            hadoop.setInt("yarn.resourcemanager.connect.retry-interval.ms", 500);
        }
        return hadoop;
    }

    public Object ready(Map<?, ?> question) {
        return Boolean.TRUE;
    }

    /** Makes the folder "path", if need be, for its owner alone, and gives its full URI. */
    public Object privateFolder(Map<?, ?> question) throws IOException {
        Path folder = path(question, "path");
        FileSystem files = Connectors.fileSystem(folder.toUri(), hadoop());
        if (!files.exists(folder)) FileSystem.mkdirs(files, folder, OWNER_ONLY);
        return files.makeQualified(folder).toUri().toString();
    }

    /** Makes the folder "path" if need be, and gives it the "mode", in octal. */
    public Object folderWithMode(Map<?, ?> question) throws IOException {
        Path folder = path(question, "path");
        FileSystem.mkdirs(folder.getFileSystem(hadoop()), folder, new FsPermission(Short.parseShort((String) question.get("mode"), 8)));
        return null;
    }

    /** Replaces the small file "path" by the "text". */
    public Object note(Map<?, ?> question) throws IOException {
        Path file = path(question, "path");
        try {
            OutputStream out = file.getFileSystem(hadoop()).create(file, true);
            try {
                out.write(((String) question.get("text")).getBytes("UTF-8"));
            } finally {
                out.close();
            }
        } catch (IOException e) {
            // Another job may be writing the same words.
            if (!file.getFileSystem(hadoop()).exists(file)) throw e;
        }
        return null;
    }

    /** For each file or folder in "path": its name, the names of its files, its bytes and its time in seconds. */
    public Object children(Map<?, ?> question) throws IOException {
        Path folder = path(question, "path");
        FileSystem files = folder.getFileSystem(hadoop());
        List<Object> found = new ArrayList<Object>();
        for (FileStatus child : files.exists(folder) ? files.listStatus(folder) : new FileStatus[0]) {
            List<Object> names = new ArrayList<Object>();
            long bytes = 0;
            long time = child.getModificationTime();
            for (FileStatus file : child.isDirectory() ? files.listStatus(child.getPath()) : new FileStatus[0]) {
                names.add(file.getPath().getName());
                bytes += file.getLen();
                // An object store gives the present as a folder's time, and keeps its files' own.
                if (file.getModificationTime() != FIXED_TIME) time = file.getModificationTime();
            }
            found.add(Arrays.asList(new Object[] {child.getPath().getName(), names, Long.valueOf(bytes), Long.valueOf(time / 1000)}));
        }
        return found;
    }

    /**
     * Puts the file "source", or a zip of the files "members", at "target" unless it is there.
     * It appears whole or not at all. Says whether this call uploaded it.
     */
    public Object store(Map<?, ?> question) throws IOException {
        Path target = path(question, "target");
        FileSystem files = target.getFileSystem(hadoop());
        if (files.exists(target)) return Boolean.FALSE;
        removeAbandoned(files, target.getParent());
        Path partial = new Path(target.getParent(), "partial-" + UUID.randomUUID());
        try {
            OutputStream out = files.create(partial, false);
            try {
                if (question.get("members") == null) Files.copy(new File((String) question.get("source")).toPath(), out);
                else zip((List<?>) question.get("members"), out);
            } finally {
                out.close();
            }
            files.setTimes(partial, FIXED_TIME, -1L);
            if (files.exists(target) || !files.rename(partial, target)) {
                if (!files.exists(target)) throw new IOException("could not rename " + partial + " to " + target);
                return Boolean.FALSE;
            }
            return Boolean.TRUE;
        } finally {
            files.delete(partial, false);
        }
    }

    private static void removeAbandoned(FileSystem files, Path folder) throws IOException {
        FileStatus[] partials = files.globStatus(new Path(folder, "partial-*"));
        for (int i = 0; partials != null && i < partials.length; i++) {
            long time = partials[i].getModificationTime();
            if (time != FIXED_TIME && time < System.currentTimeMillis() - DAY_MILLIS) files.delete(partials[i].getPath(), false);
        }
    }

    private static void zip(List<?> members, OutputStream out) throws IOException {
        ZipOutputStream zip = new ZipOutputStream(new java.io.BufferedOutputStream(out, 1 << 20));
        zip.setLevel(0);
        for (int i = 0; i < members.size(); i++) {
            File member = new File((String) members.get(i));
            ZipEntry entry = new ZipEntry(member.getName());
            entry.setTime(FIXED_TIME);
            zip.putNextEntry(entry);
            Files.copy(member.toPath(), zip);
        }
        zip.finish();
        zip.flush();
    }

    /** Up to "limit" bytes from "offset" of a file that may still grow, in Base64. */
    public Object read(Map<?, ?> question) throws IOException {
        Path file = path(question, "path");
        byte[] bytes = new byte[((Number) question.get("limit")).intValue()];
        int count = 0;
        FSDataInputStream in;
        try {
            in = file.getFileSystem(hadoop()).open(file);
        } catch (FileNotFoundException notYet) {
            return "";
        }
        try {
            in.seek(((Number) question.get("offset")).longValue());
            while (count < bytes.length) {
                int got = in.read(bytes, count, bytes.length - count);
                if (got < 0) break;
                count += got;
            }
        } catch (java.io.EOFException nothingNew) {
            count = 0;
        } finally {
            in.close();
        }
        return Base64.getEncoder().encodeToString(Arrays.copyOf(bytes, count));
    }

    /** Copies all that is in the folder "source" into the local folder "target". */
    public Object fetch(Map<?, ?> question) throws IOException {
        Path source = path(question, "source");
        FileSystem files = source.getFileSystem(hadoop());
        FileStatus[] found = files.exists(source) ? files.listStatus(source) : new FileStatus[0];
        for (int i = 0; i < found.length; i++) {
            File copy = new File((String) question.get("target"), found[i].getPath().getName());
            if (!FileUtil.copy(files, found[i].getPath(), copy, false, hadoop())) throw new IOException("could not write " + copy);
        }
        return null;
    }

    public Object remove(Map<?, ?> question) throws IOException {
        Path folder = path(question, "path");
        return Boolean.valueOf(folder.getFileSystem(hadoop()).delete(folder, true));
    }

    public Object list(Map<?, ?> question) throws IOException {
        return Storage.list(question, hadoop());
    }

    public Object sweep(Map<?, ?> question) throws IOException {
        Path folder = new Path((String) question.get("folder"));
        return Drafts.sweep(Connectors.fileSystem(folder.toUri(), hadoop()), folder, new String[] {(String) question.get("prefix")});
    }

    public Object sample(Map<?, ?> question) throws Exception {
        return Storage.sample(question, hadoop());
    }

    /** That class is compiled only from Spark 3 on. */
    public Object describe(Map<?, ?> question) throws Exception {
        return Class.forName("mlsubmit.tables.Catalog").getMethod("describe", Map.class).invoke(null, question);
    }

    /** The files at "location" of the logs whose name holds "part". */
    public Object listLogs(Map<?, ?> question) throws IOException {
        Path location = new Path((String) question.get("location"));
        logs = new EventLogs(location, hadoop());
        return logs.list(location, (String) question.get("part"));
    }

    /** The start of the file "path" from that listing, or without one the next piece. */
    public Object readLog(Map<?, ?> question) throws Exception {
        if (question.get("path") != null) logs.open(path(question, "path"));
        return logs.read();
    }

    private static Path path(Map<?, ?> question, String name) {
        return new Path(java.net.URI.create((String) question.get(name)));
    }
}
