package mlsubmit.driver;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.apache.sysds.parser.DMLProgram;
import org.apache.sysds.parser.StringIdentifier;

/**
 * The script's $parameters. The parser turns a backslash and a letter into a control character
 * and has no escape for that, so backslashes cross it in disguise and are put back afterwards.
 */
final class Arguments {
    private static final String DISGUISE = (char) 0xf8ff + "backslash" + (char) 0xf8ff;

    final Map<String, String> byName = new HashMap<String, String>();
    private boolean disguised;

    Arguments(Map<?, ?> literals) {
        for (Object name : literals.keySet()) {
            String literal = (String) literals.get(name);
            disguised |= literal.indexOf('\\') >= 0;
            byName.put("$" + name, literal.replace("\\", DISGUISE));
        }
    }

    void restore(DMLProgram program) throws Exception {
        if (!disguised) return;
        for (Object literal : nodes(program, StringIdentifier.class)) {
            Members.LITERAL_TEXT.set(literal, ((StringIdentifier) literal).getValue().replace(DISGUISE, "\\"));
        }
    }

    /** Every node of one type in a parsed program. The runtime has no visitor. */
    static List<Object> nodes(DMLProgram program, Class<?> type) throws Exception {
        List<Object> found = new ArrayList<Object>();
        Map<Object, Object> seen = new IdentityHashMap<Object, Object>();
        ArrayDeque<Object> pending = new ArrayDeque<Object>();
        pending.add(program);
        while (!pending.isEmpty()) {
            Object node = pending.pop();
            if (seen.put(node, node) != null) continue;
            if (type.isInstance(node)) found.add(node);
            for (Object child : children(node)) {
                if (child != null) pending.add(child);
            }
        }
        return found;
    }

    private static Collection<?> children(Object node) throws Exception {
        if (node instanceof Map) return ((Map<?, ?>) node).values();
        if (node instanceof Object[]) return Arrays.asList((Object[]) node);
        if (node instanceof Collection) return (Collection<?>) node;
        return Members.values(node);
    }
}
