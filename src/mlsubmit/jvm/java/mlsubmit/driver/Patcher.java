package mlsubmit.driver;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import javassist.CannotCompileException;
import javassist.ClassPool;
import javassist.CtBehavior;
import javassist.CtClass;
import javassist.CtField;
import javassist.expr.ExprEditor;
import javassist.expr.MethodCall;
import javassist.expr.NewExpr;
import org.apache.hadoop.io.IOUtils;

/**
 * Writes a copy of the runtime's JAR with patches. corrections.py describes the request. The number
 * of each patch that does not fit this runtime goes to stdout, with the reason.
 */
public final class Patcher {
    /** In 1980. Equal patches give equal bytes, which clusters cache by content. */
    private static final long FIXED_TIME = 316000000000L;

    private final ClassPool pool = new ClassPool(true);
    private final Map<Object, Object> changed = new HashMap<Object, Object>();

    public static void main(String[] args) throws Exception {
        Request request = Request.read(new File(args[0]));
        Patcher patcher = new Patcher();
        Request[] patches = request.objects("patches");
        for (int i = 0; i < patches.length; i++) {
            try {
                patcher.apply(patches[i]);
            } catch (Exception e) {
                System.out.println("mlsubmit-unfit " + i + " " + e);
            }
        }
        CtClass main = patcher.open(Engine.PACKAGE + ".api.DMLScript");
        main.addField(CtField.make("public static boolean " + Members.CORRECTED.name + ";", main));
        patcher.write(request);
    }

    private CtClass open(String name) throws Exception {
        CtClass type = pool.get(name);
        changed.put(name.replace('.', '/') + ".class", type);
        return type;
    }

    private void apply(Request patch) throws Exception {
        boolean isFound = false;
        for (CtBehavior method : open(patch.text("type")).getDeclaredBehaviors()) {
            if (!patch.text("method").equals(method.getName()) && !patch.text("method").equals(signature(method))) continue;
            String where = patch.text("where");
            String code = "{" + patch.text("code").replace("$hop", "$" + lastHop(method)) + "}";
            Replacer replacer = new Replacer(where, code);
            // Javassist spoils a method whose old code it can see to be unreachable.
            if (where.equals("before")) method.insertBefore("{ boolean applies = true; if (applies) " + code + "}");
            else if (where.equals("after")) method.insertAfter(code);
            else if (where.equals("catch")) method.addCatch(code, pool.get("java.lang.RuntimeException"));
            else method.instrument(replacer);
            isFound |= replacer.isFound || where.matches("before|after|catch");
        }
        if (!isFound) throw new NoSuchMethodException(patch.text("method"));
    }

    private static String signature(CtBehavior method) throws Exception {
        List<String> types = new ArrayList<String>();
        for (CtClass type : method.getParameterTypes()) types.add(type.getSimpleName().replaceFirst(".*\\$", ""));
        return method.getName() + "(" + String.join(", ", types) + ")";
    }

    /** A rewrite takes the operator that it works on last, after its parent if it needs that. */
    private static int lastHop(CtBehavior method) throws Exception {
        CtClass[] types = method.getParameterTypes();
        int place = types.length;
        while (place > 0 && !types[place - 1].getSimpleName().equals("Hop")) place--;
        return place;
    }

    private void write(Request request) throws Exception {
        ZipOutputStream out = new ZipOutputStream(new java.io.BufferedOutputStream(new FileOutputStream(request.text("target"))));
        JarFile runtime = new JarFile(request.text("runtime"));
        Manifest manifest = runtime.getManifest();
        // The runtime's own names its libraries by relative paths.
        String libraries = manifest.getMainAttributes().getValue("Class-Path");
        List<String> absolute = new ArrayList<String>();
        for (String entry : libraries != null && request.is("keeps_libraries") ? libraries.split(" +") : new String[0]) {
            absolute.add(new File(request.text("runtime")).toURI().resolve(entry).toString());
        }
        manifest.getMainAttributes().putValue("Class-Path", String.join(" ", absolute));
        begin(out, JarFile.MANIFEST_NAME);
        manifest.write(out);
        copy(runtime, "(?!" + JarFile.MANIFEST_NAME + "$).*", out);
        copy(new JarFile(request.text("driver")), request.text("helpers"), out);
        // Scala 2.13 has dropped this interface, which a class of the runtime implements.
        if (pool.find("scala.Serializable") == null) {
            begin(out, "scala/Serializable.class");
            out.write(pool.makeInterface("scala.Serializable", pool.get("java.io.Serializable")).toBytecode());
        }
        out.close();
    }

    private void copy(JarFile jar, String names, ZipOutputStream out) throws Exception {
        for (Object each : Collections.list(jar.entries())) {
            ZipEntry entry = (ZipEntry) each;
            if (!entry.getName().matches(names)) continue;
            begin(out, entry.getName());
            CtClass type = (CtClass) changed.get(entry.getName());
            if (type != null) out.write(type.toBytecode());
            else IOUtils.copyBytes(jar.getInputStream(entry), out, 65536, false);
        }
    }

    private static void begin(ZipOutputStream out, String name) throws IOException {
        ZipEntry entry = new ZipEntry(name);
        entry.setTime(FIXED_TIME);
        out.putNextEntry(entry);
    }

    /** Replaces each call of a method, or each `new` of a class, that has this name. */
    private static final class Replacer extends ExprEditor {
        private final String name;
        private final String code;
        boolean isFound;

        Replacer(String name, String code) {
            this.name = name;
            this.code = code;
        }

        public void edit(MethodCall call) throws CannotCompileException {
            if (!call.getMethodName().equals(name)) return;
            call.replace(code);
            isFound = true;
        }

        public void edit(NewExpr call) throws CannotCompileException {
            if (!call.getClassName().endsWith("." + name)) return;
            call.replace(code);
            isFound = true;
        }
    }
}
