package mlsubmit.driver;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;

/** What the launcher asks for, or one object inside it. protocol.py describes the fields. */
@SuppressWarnings("serial")
public final class Request implements java.io.Serializable {
    static final String VERSION = "3";

    private final Map<?, ?> fields;

    Request(Object fields) {
        this.fields = (Map<?, ?>) fields;
    }

    static Request read(File file) throws IOException {
        String text = new String(Files.readAllBytes(file.toPath()), StandardCharsets.UTF_8);
        // The version comes first, so that it can be read whatever form the rest has.
        String head = "{\"version\":";
        String version = text.startsWith(head) ? text.substring(head.length(), text.indexOf(',')) : "unknown";
        if (!version.equals(VERSION)) {
            throw new IOException("the request has protocol version " + version + ", but this driver speaks version "
                + VERSION + "; run `mlsubmit warm stop`, and submit the job again");
        }
        return new Request(Json.parse(text));
    }

    /** Null where the launcher said null. */
    public String text(String name) {
        return get(name) == null ? null : get(name).toString();
    }

    public boolean is(String name) {
        return ((Boolean) get(name)).booleanValue();
    }

    public long number(String name) {
        return ((Long) get(name)).longValue();
    }

    public int[] integers(String name) {
        List<?> list = (List<?>) get(name);
        int[] integers = new int[list.size()];
        for (int i = 0; i < integers.length; i++) integers[i] = ((Long) list.get(i)).intValue();
        return integers;
    }

    public String[] texts(String name) {
        List<?> list = (List<?>) get(name);
        String[] texts = new String[list.size()];
        list.toArray(texts);
        return texts;
    }

    /** Texts by name. */
    public Map<?, ?> map(String name) {
        return (Map<?, ?>) get(name);
    }

    /** Null where the launcher said null. */
    public Request object(String name) {
        return get(name) == null ? null : new Request(get(name));
    }

    public Request[] objects(String name) {
        List<?> list = (List<?>) get(name);
        Request[] objects = new Request[list.size()];
        for (int i = 0; i < objects.length; i++) objects[i] = new Request(list.get(i));
        return objects;
    }

    private Object get(String name) {
        if (!fields.containsKey(name)) throw new IllegalArgumentException("the request has no field " + name);
        return fields.get(name);
    }
}
