package mlsubmit.tables;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Iterator;
import java.util.Set;
import mlsubmit.driver.Request;

/** A row of JSON Lines. Spark's own source would drop a late key, and read text as a null number. */
@SuppressWarnings("deprecation")
final class JsonCells extends LineCells {
    private static final ObjectMapper JSON = new ObjectMapper()
        .configure(JsonParser.Feature.ALLOW_NON_NUMERIC_NUMBERS, true)
        .configure(DeserializationFeature.FAIL_ON_TRAILING_TOKENS, true);

    private final String[] keys;
    /** Null if the user has chosen the columns, and so wants no others. */
    private final Set<String> known;
    private JsonNode row;

    JsonCells(Request layout, boolean isAtTop) {
        super(layout, isAtTop);
        keys = layout.texts("keys");
        known = layout.text("known") == null ? null : new HashSet<String>(Arrays.asList(layout.texts("known")));
    }

    boolean takeLine(String content) throws Fault {
        if (content.trim().isEmpty()) return false;
        try {
            row = JSON.readTree(content);
        } catch (IOException e) {
            throw new Fault("not_json", new String[] {"reason", e.getMessage().split("[\n(]")[0].trim()});
        }
        if (!row.isObject()) throw new Fault("not_json", new String[] {"reason", "this is no object"});
        for (Iterator<?> names = row.fieldNames(); known != null && names.hasNext();) {
            String name = (String) names.next();
            if (!known.contains(name)) throw new Fault("late_key", new String[] {"column", Fault.shown(name)});
        }
        return true;
    }

    int lookInFile(int field, Conversion conversion) throws Fault {
        JsonNode value = row.get(keys[field]);
        text = null;
        number = Double.NaN;
        if (value == null || value.isNull()) return NULL;
        if (value.isContainerNode()) throw new Fault("nested_value", new String[] {"column", Fault.shown(keys[field])});
        if (value.isTextual()) {
            text = value.textValue();
            return TEXT;
        }
        if (value.isIntegralNumber() && value.canConvertToLong()) return ofWhole(value.longValue());
        number = value.asDouble();
        return value.isBoolean() ? BOOLEAN : number == number ? DOUBLE : NULL;
    }

    Object keyInFile(int field) throws Fault {
        JsonNode value = row.get(keys[field]);
        boolean isNested = value != null && value.isContainerNode();
        keyKind = isNested ? TEXT : lookInFile(field, null);
        return isNested ? value.toString() : keyKind == NULL ? null : value.asText();
    }
}
