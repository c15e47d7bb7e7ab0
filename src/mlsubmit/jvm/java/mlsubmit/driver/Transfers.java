package mlsubmit.driver;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;

/** Carries inputs to where executors can read them, and outputs back to the launcher. */
final class Transfers {
    /** `places`: for each local file or folder, its place on the shared file system. */
    static void upload(Map<?, ?> places, Configuration hadoop) throws IOException {
        for (Object source : places.keySet()) upload(new File((String) source), new Path((String) places.get(source)), hadoop);
    }

    static void upload(File source, Path target, Configuration hadoop) throws IOException {
        File[] children = source.listFiles();
        if (children == null) {
            IOUtils.copyBytes(new FileInputStream(source), target.getFileSystem(hadoop).create(target), 65536, true);
            return;
        }
        for (int i = 0; i < children.length; i++) {
            if (!children[i].getName().endsWith(".crc")) upload(children[i], new Path(target, children[i].getName()), hadoop);
        }
    }

    /** Sends all that is under `path`: a "file" frame with a name, then "data" frames. */
    static void download(Path path, String name, Configuration hadoop, Frames frames) throws IOException {
        FileSystem files = path.getFileSystem(hadoop);
        if (!files.exists(path)) return;
        if (files.getFileStatus(path).isDirectory()) {
            FileStatus[] children = files.listStatus(path);
            for (int i = 0; i < children.length; i++) {
                download(children[i].getPath(), name + "/" + children[i].getPath().getName(), hadoop, frames);
            }
            return;
        }
        frames.send("file", name);
        InputStream in = files.open(path);
        try {
            byte[] buffer = new byte[65536];
            for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) frames.send("data", buffer, 0, count);
        } finally {
            in.close();
        }
    }
}
