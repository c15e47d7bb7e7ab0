package mlsubmit.executors;

import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.net.URI;
import java.util.Arrays;
import mlsubmit.driver.DriverLink;
import org.apache.hadoop.fs.BufferedFSInputStream;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FSInputStream;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/**
 * The file system "driver:/TAG/", which is one folder on the driver's disk: the job's own. With it a job needs no shared
 * file system. An executor that sees the same disk reads and writes there; any other goes through Spark's RPC.
 */
public final class DriverDisk extends FileSystem {
    static final String QUESTION = "disk";
    private static final URI ROOT = URI.create("driver:///");
    private static final int PIECE_BYTES = 1 << 21;
    private static final long SPLIT_BYTES = 1L << 25;

    private static volatile String tag;
    private static volatile File folder;

    /** In the driver, before each job. */
    public static void serve(String jobsTag, String jobsFolder) {
        tag = jobsTag;
        folder = new File(jobsFolder).getAbsoluteFile();
    }

    /** In the driver. A question is QUESTION, an operation, a path and an argument. An exception travels as an answer. */
    static Object answer(Object[] question) {
        try {
            return carryOut((String) question[1], (String) question[2], question[3]);
        } catch (IOException e) {
            return e;
        }
    }

    private static Object carryOut(String operation, String path, Object argument) throws IOException {
        File file = local(path);
        if (operation.equals("mkdirs")) return Boolean.valueOf(file.mkdirs() || file.isDirectory());
        if (operation.equals("create")) return create(file, ((Boolean) argument).booleanValue());
        if (operation.equals("delete")) return Boolean.valueOf(file.exists() && (((Boolean) argument).booleanValue() ? FileUtil.fullyDelete(file) : file.delete()));
        if (operation.equals("rename")) {
            File target = local((String) argument);
            target.getParentFile().mkdirs();
            return Boolean.valueOf(file.renameTo(target.isDirectory() ? new File(target, file.getName()) : target));
        }
        if (!file.exists()) throw new FileNotFoundException("File driver:" + path + " does not exist");
        if (operation.equals("status")) return described(file, path);
        if (operation.equals("read")) return read(file, ((long[]) argument)[0], (int) ((long[]) argument)[1]);
        if (operation.equals("list")) return list(file, path);
        OutputStream out = new FileOutputStream(file, true);
        try {
            out.write((byte[]) argument);
        } finally {
            out.close();
        }
        return null;
    }

    private static File local(String path) throws IOException {
        String top = "/" + tag;
        if (!(path + "/").startsWith(top + "/") || (path + "/").contains("/../")) throw new FileNotFoundException("driver:" + path + " is not this job's");
        return new File(folder, path.substring(top.length()));
    }

    private static String create(File file, boolean overwrite) throws IOException {
        if (file.exists() && !overwrite) throw new FileAlreadyExistsException(file + " exists");
        file.getParentFile().mkdirs();
        file.delete(); // it may be a link to a file of the user's
        new FileOutputStream(file).close();
        return file.getPath();
    }

    /** Its path here and on the disk, its length or -1 for a folder, and its time. */
    private static Object[] described(File file, String path) {
        return new Object[] {path, file.getPath(), Long.valueOf(file.isDirectory() ? -1L : file.length()), Long.valueOf(file.lastModified())};
    }

    private static Object list(File file, String path) {
        String[] names = file.list();
        if (names == null) return new Object[] {described(file, path)};
        Arrays.sort((Object[]) names);
        Object[] entries = new Object[names.length];
        for (int i = 0; i < names.length; i++) entries[i] = described(new File(file, names[i]), path + "/" + names[i]);
        return entries;
    }

    private static byte[] read(File file, long offset, int most) throws IOException {
        RandomAccessFile in = new RandomAccessFile(file, "r");
        try {
            byte[] bytes = new byte[(int) Math.max(0L, Math.min((long) most, in.length() - offset))];
            in.seek(offset);
            in.readFully(bytes);
            return bytes;
        } finally {
            in.close();
        }
    }

    private static Object ask(String operation, Path path, Object argument) throws IOException {
        Object[] question = {QUESTION, operation, path.toUri().getPath(), argument};
        Object answer = DriverLink.isExecutor() ? DriverLink.ask(question) : answer(question);
        if (answer instanceof IOException) throw (IOException) answer;
        return answer;
    }

    public URI getUri() {
        return ROOT;
    }

    public String getScheme() {
        return ROOT.getScheme();
    }

    public Path getWorkingDirectory() {
        return new Path(ROOT);
    }

    public void setWorkingDirectory(Path ignored) {
    }

    public FileStatus getFileStatus(Path path) throws IOException {
        return status((Object[]) ask("status", path, null));
    }

    public FileStatus[] listStatus(Path path) throws IOException {
        Object[] entries = (Object[]) ask("list", path, null);
        FileStatus[] found = new FileStatus[entries.length];
        for (int i = 0; i < found.length; i++) found[i] = status((Object[]) entries[i]);
        return found;
    }

    private static FileStatus status(Object[] described) {
        long length = ((Long) described[2]).longValue();
        Path path = new Path(ROOT.getScheme(), null, (String) described[0]);
        return new FileStatus(Math.max(length, 0L), length < 0, 1, SPLIT_BYTES, ((Long) described[3]).longValue(), path);
    }

    public boolean mkdirs(Path path, FsPermission permission) throws IOException {
        return ((Boolean) ask("mkdirs", path, null)).booleanValue();
    }

    public boolean delete(Path path, boolean recursive) throws IOException {
        return ((Boolean) ask("delete", path, Boolean.valueOf(recursive))).booleanValue();
    }

    public boolean rename(Path source, Path target) throws IOException {
        return ((Boolean) ask("rename", source, target.toUri().getPath())).booleanValue();
    }

    public FSDataInputStream open(Path path, int bufferSize) throws IOException {
        Object[] described = (Object[]) ask("status", path, null);
        if (((Long) described[2]).longValue() < 0) throw new FileNotFoundException(path + " is a folder");
        File file = new File((String) described[1]);
        boolean isHere = file.canRead() && file.length() == ((Long) described[2]).longValue();
        return new FSDataInputStream(new BufferedFSInputStream(new Reader(path, isHere ? file : null), PIECE_BYTES));
    }

    public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrite, int bufferSize, short replication,
            long blockSize, Progressable progress) throws IOException {
        File file = new File((String) ask("create", path, Boolean.valueOf(overwrite)));
        OutputStream out = file.canWrite() ? (OutputStream) new FileOutputStream(file) : (OutputStream) new Writer(path);
        return new FSDataOutputStream(new BufferedOutputStream(out, PIECE_BYTES), statistics);
    }

    public FSDataOutputStream append(Path path, int bufferSize, Progressable progress) throws IOException {
        throw new IOException("driver: files cannot be appended to");
    }

    private static final class Reader extends FSInputStream {
        private final Path path;
        /** Null unless it is on this machine's disk too. */
        private final File file;
        private long position;

        Reader(Path path, File file) {
            this.path = path;
            this.file = file;
        }

        public int read(byte[] buffer, int start, int length) throws IOException {
            int most = Math.min(length, DriverDisk.PIECE_BYTES);
            byte[] bytes = file != null ? DriverDisk.read(file, position, most) : (byte[]) DriverDisk.ask("read", path, new long[] {position, most});
            System.arraycopy(bytes, 0, buffer, start, bytes.length);
            position += bytes.length;
            return bytes.length == 0 && length > 0 ? -1 : bytes.length;
        }

        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
        }

        public void seek(long offset) {
            position = offset;
        }

        public long getPos() {
            return position;
        }

        public boolean seekToNewSource(long offset) {
            return false;
        }
    }

    private static final class Writer extends OutputStream {
        private final Path path;

        Writer(Path path) {
            this.path = path;
        }

        public void write(int oneByte) throws IOException {
            write(new byte[] {(byte) oneByte}, 0, 1);
        }

        public void write(byte[] bytes, int start, int length) throws IOException {
            for (int done = 0; done < length; done += DriverDisk.PIECE_BYTES) {
                int end = start + Math.min(length, done + DriverDisk.PIECE_BYTES);
                DriverDisk.ask("write", path, Arrays.copyOfRange(bytes, start + done, end));
            }
        }
    }
}
