package mlsubmit.driver;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** JSON without blanks or fractions, as the launcher writes it. Jackson is slow to load. */
public final class Json {
    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    /** Throws a RuntimeException for any other text. */
    static Object parse(String text) {
        return new Json(text).value();
    }

    /** Of maps, lists, texts, booleans, whole numbers and null. */
    public static String write(Object value) {
        boolean isMap = value instanceof Map;
        if (!isMap && !(value instanceof List)) return value instanceof String ? quote((String) value) : String.valueOf(value);
        List<String> items = new ArrayList<String>();
        if (isMap) {
            for (Object key : ((Map<?, ?>) value).keySet()) items.add(write(key) + ":" + write(((Map<?, ?>) value).get(key)));
        } else {
            for (Object item : (List<?>) value) items.add(write(item));
        }
        return (isMap ? "{" : "[") + String.join(",", items) + (isMap ? "}" : "]");
    }

    static String quote(String text) {
        if (text == null) return "null";
        StringBuilder json = new StringBuilder("\"");
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (c >= ' ' && c != '"' && c != '\\') json.append(c);
            else json.append('\\').append('u').append(Integer.toHexString(0x10000 | c).substring(1));
        }
        return json.append('"').toString();
    }

    private Object value() {
        if (skip("\"")) return string();
        if (skip("null")) return null;
        if (skip("true")) return Boolean.TRUE;
        if (skip("false")) return Boolean.FALSE;
        if (skip("[")) {
            List<Object> list = new ArrayList<Object>();
            for (; !skip("]"); skip(",")) list.add(value());
            return list;
        }
        if (skip("{")) {
            Map<Object, Object> map = new LinkedHashMap<Object, Object>();
            for (; !skip("}"); skip(",")) {
                Object key = value();
                skip(":");
                map.put(key, value());
            }
            return map;
        }
        int start = at;
        while (Character.isDigit(text.charAt(at))) at++;
        return Long.valueOf(text.substring(start, at));
    }

    private String string() {
        StringBuilder string = new StringBuilder();
        for (char c = text.charAt(at++); c != '"'; c = text.charAt(at++)) {
            if (c != '\\') {
                string.append(c);
            } else if (skip("u")) {
                string.append((char) Integer.parseInt(text.substring(at, at + 4), 16));
                at += 4;
            } else {
                string.append("\"\\\b\f\n\r\t".charAt("\"\\bfnrt".indexOf(text.charAt(at++))));
            }
        }
        return string.toString();
    }

    private boolean skip(String word) {
        if (!text.startsWith(word, at)) return false;
        at += word.length();
        return true;
    }
}
