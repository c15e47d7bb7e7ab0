package mlsubmit.driver;

import java.io.File;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/**
 * Makes read("NAME") find a file given as --files SRC#NAME. Left alone, the runtime would look
 * in the default file system, and executors could not see the driver's copy.
 */
final class ShippedFiles {
    static void redirect(Object program, Request request, Configuration hadoop) throws Throwable {
        Request[] shipped = request.objects("shipped");
        if (shipped.length == 0) return;
        List accesses = Arguments.nodes(program, "parser.DataExpression");
        List assignments = Arguments.nodes(program, "parser.AssignmentStatement");
        Map read = paths(accesses, assignments, "READ");
        // A script that writes a name means its own file when it reads that name.
        Set written = new HashSet(paths(accesses, assignments, "WRITE").values());
        Object[] literals = read.keySet().toArray();
        for (int i = 0; i < shipped.length; i++) {
            if (written.contains(shipped[i].text("name")) || !new HashSet(read.values()).contains(shipped[i].text("name"))) continue;
            String place = share(shipped[i].text("source"), shipped[i].text("copy"), hadoop);
            for (int j = 0; j < literals.length; j++) {
                if (read.get(literals[j]).equals(shipped[i].text("name"))) Reflect.set(literals[j], "_val", place);
            }
        }
    }

    private static String share(String source, String copy, Configuration hadoop) throws Exception {
        if (copy.isEmpty()) return source;
        Transfers.upload(new File(source), new Path(copy), hadoop);
        if (new File(source + ".mtd").exists()) Transfers.upload(new File(source + ".mtd"), new Path(copy + ".mtd"), hadoop);
        return copy;
    }

    /** Each literal, with its text, that is such an access's path: at once or through a variable. */
    private static Map paths(List accesses, List assignments, String operation) throws Throwable {
        Map found = new java.util.IdentityHashMap();
        Set variables = new HashSet();
        for (int i = 0; i < accesses.size(); i++) {
            if (!String.valueOf(Reflect.call(accesses.get(i), "getOpCode")).equals(operation)) continue;
            Object path = Reflect.call(accesses.get(i), "getVarParam", "iofilename");
            if (!addLiteral(path, found) && Reflect.type("parser.DataIdentifier").isInstance(path)) {
                variables.add(Reflect.call(path, "getName"));
            }
        }
        for (int i = 0; i < assignments.size(); i++) {
            Object target = Reflect.call(assignments.get(i), "getTarget");
            if (target != null && variables.contains(Reflect.call(target, "getName"))) {
                addLiteral(Reflect.call(assignments.get(i), "getSource"), found);
            }
        }
        return found;
    }

    private static boolean addLiteral(Object node, Map found) throws Exception {
        if (!Reflect.type("parser.StringIdentifier").isInstance(node)) return false;
        found.put(node, Reflect.get(node, "_val"));
        return true;
    }
}
