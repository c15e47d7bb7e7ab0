package mlsubmit.sysds;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import javassist.bytecode.ClassFile;
import javassist.bytecode.MethodInfo;
import mlsubmit.driver.Members;
import org.apache.hadoop.io.IOUtils;
import org.apache.sysds.api.DMLScript;

/** Replaces a class of the runtime, which must not have been loaded yet. */
final class Patches {
    private static final ClassLoader RUNTIME = DMLScript.class.getClassLoader();

    /** On Spark 4 the runtime's loader cannot see our JAR. Ours asks it first, so both get this copy. */
    static void share(String name) throws Throwable {
        ClassLoader own = Patches.class.getClassLoader();
        if (own != RUNTIME) define(name, read(own, name));
    }

    static ClassFile open(String name) throws IOException {
        return new ClassFile(new DataInputStream(new ByteArrayInputStream(read(RUNTIME, name))));
    }

    static MethodInfo find(ClassFile file, String name, String type) throws NoSuchMethodException {
        for (Object each : file.getMethods()) {
            MethodInfo method = (MethodInfo) each;
            if (method.getName().equals(name) && method.getDescriptor().equals(type)) return method;
        }
        throw new NoSuchMethodException(file.getName() + "." + name + type);
    }

    static void load(ClassFile file) throws Throwable {
        ByteArrayOutputStream patched = new ByteArrayOutputStream();
        file.write(new DataOutputStream(patched));
        define(file.getName(), patched.toByteArray());
    }

    private static byte[] read(ClassLoader loader, String name) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        IOUtils.copyBytes(loader.getResourceAsStream(name + ".class"), bytes, 65536, true);
        return bytes.toByteArray();
    }

    private static void define(String name, byte[] bytes) throws Throwable {
        Members.DEFINE_CLASS.call(RUNTIME, name.replace('/', '.'), bytes, Integer.valueOf(0), Integer.valueOf(bytes.length));
    }
}
