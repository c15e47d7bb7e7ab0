package mlsubmit.driver;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.util.ReflectionUtils;

/** Data as the runtime and Spark leave it: one file, or a folder of parts. */
public final class PartFiles {
    /** In the order of their names. */
    public static FileStatus[] of(Path data, Configuration hadoop) throws IOException {
        FileStatus[] entries = data.getFileSystem(hadoop).listStatus(data);
        Arrays.sort(entries);
        List<Object> parts = new ArrayList<Object>();
        for (FileStatus entry : entries) {
            if (entry.getPath().getName().equals(data.getName()) || !entry.getPath().getName().matches("[._].*")) parts.add(entry);
        }
        FileStatus[] found = new FileStatus[parts.size()];
        parts.toArray(found);
        return found;
    }

    public static Refusal unshared(Path data) {
        return new Refusal(1, "the driver cannot see all that the executors wrote to " + data + ", so they share no disk",
            "set spark.mlsubmit.stagingDir to a Hadoop URI that every node reaches");
    }

    public static String text(Path file, Configuration hadoop) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        IOUtils.copyBytes(file.getFileSystem(hadoop).open(file), bytes, 65536, true);
        return bytes.toString("UTF-8");
    }

    static void write(Path file, String text, Configuration hadoop) throws IOException {
        OutputStream out = file.getFileSystem(hadoop).create(file);
        try {
            out.write(text.getBytes("UTF-8"));
        } finally {
            out.close();
        }
    }

    public static void writeSidecar(Path data, Map<Object, Object> fields, Configuration hadoop) throws IOException {
        write(data.suffix(".mtd"), Json.write(fields), hadoop);
    }

    /** Makes a folder of binary parts one file, without compression. */
    static void merge(Path data, Configuration hadoop) throws IOException {
        FileSystem files = data.getFileSystem(hadoop);
        FileStatus[] parts = of(data, hadoop);
        if (files.getFileStatus(data).isFile() || parts.length == 0) return;
        Path merged = data.suffix(".merged");
        SequenceFile.Writer out = null;
        for (FileStatus part : parts) {
            SequenceFile.Reader in = new SequenceFile.Reader(hadoop, new SequenceFile.Reader.Option[] {SequenceFile.Reader.file(part.getPath())});
            try {
                if (out == null) {
                    out = SequenceFile.createWriter(hadoop, new SequenceFile.Writer.Option[] {
                        SequenceFile.Writer.file(merged), SequenceFile.Writer.keyClass(in.getKeyClass()),
                        SequenceFile.Writer.valueClass(in.getValueClass()), SequenceFile.Writer.compression(SequenceFile.CompressionType.NONE)});
                }
                Writable key = (Writable) ReflectionUtils.newInstance(in.getKeyClass(), hadoop);
                Writable value = (Writable) ReflectionUtils.newInstance(in.getValueClass(), hadoop);
                while (in.next(key, value)) out.append(key, value);
            } finally {
                in.close();
            }
        }
        out.close();
        files.delete(data, true);
        if (!files.rename(merged, data)) throw new IOException("could not rename " + merged + " to " + data);
    }
}
