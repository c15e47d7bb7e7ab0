package mlsubmit.driver;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;

/**
 * The script's $parameters. The parser turns a backslash and a letter into a control character
 * and has no escape for that, so backslashes cross it in disguise and are put back afterwards.
 */
final class Arguments {
    private static final String DISGUISE = (char) 0xf8ff + "backslash" + (char) 0xf8ff;

    final Map byName = new HashMap();
    private boolean disguised;

    Arguments(Map<?, ?> literals) {
        for (Object name : literals.keySet()) {
            String literal = (String) literals.get(name);
            disguised |= literal.indexOf('\\') >= 0;
            byName.put("$" + name, literal.replace("\\", DISGUISE));
        }
    }

    void restore(Object program) throws Throwable {
        if (!disguised) return;
        List literals = nodes(program, "parser.StringIdentifier");
        for (int i = 0; i < literals.size(); i++) {
            Reflect.set(literals.get(i), "_val", ((String) Reflect.get(literals.get(i), "_val")).replace(DISGUISE, "\\"));
        }
    }

    /** Every node of one type in a parsed program. */
    static List nodes(Object program, String typeName) throws Exception {
        Class type = Reflect.type(typeName);
        List found = new ArrayList();
        Map seen = new IdentityHashMap();
        ArrayDeque pending = new ArrayDeque();
        pending.add(program);
        while (!pending.isEmpty()) {
            Object node = pending.pop();
            if (seen.put(node, node) != null) continue;
            if (type.isInstance(node)) found.add(node);
            addChildren(node, pending);
        }
        return found;
    }

    private static void addChildren(Object node, ArrayDeque pending) throws Exception {
        if (node instanceof Map) node = ((Map) node).values();
        if (node instanceof Object[]) node = Arrays.asList((Object[]) node);
        if (node instanceof Collection) {
            for (Iterator items = ((Collection) node).iterator(); items.hasNext();) {
                Object item = items.next();
                if (item != null) pending.add(item);
            }
            return;
        }
        for (Class type = node.getClass(); type.getName().startsWith(Reflect.runtimePackage); type = type.getSuperclass()) {
            Field[] fields = type.getDeclaredFields();
            for (int i = 0; i < fields.length; i++) {
                if (Modifier.isStatic(fields[i].getModifiers())) continue;
                fields[i].setAccessible(true);
                Object child = fields[i].get(node);
                if (child != null) pending.add(child);
            }
        }
    }
}
