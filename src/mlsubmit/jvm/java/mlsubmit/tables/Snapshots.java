package mlsubmit.tables;

import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.UnresolvedRelation;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.trees.TreeNode;

/** Ties a query to one version of each Delta or Iceberg table that it names, by adding VERSION AS OF. */
@SuppressWarnings({"rawtypes", "unchecked"})
final class Snapshots {
    private static final String PART = "(?:\\w+|`(?:[^`]|``)+`)";
    private static final Pattern NAME = Pattern.compile(PART + "(?:\\s*\\.\\s*" + PART + ")*");
    private static final Pattern ICEBERG_VERSION = Pattern.compile("current-snapshot-id=(\\d+)");
    private static final String ICEBERG_REFERENCE = ".*\\.(branch|tag|snapshot_id|at_timestamp)_[^.]*";

    String query;
    /** By the table's name. */
    final Map<Object, Object> versions = new TreeMap<Object, Object>();
    /** Whether each version is its table's newest. */
    boolean isUpToDate = true;

    /** The tables' names as they are written, by where they end in the query. */
    private final TreeMap<Object, Object> tables = new TreeMap<Object, Object>();
    /** The names that WITH defines. */
    private final Set<Object> defined = new HashSet<Object>();

    /** `known` has the versions that the job has chosen already. */
    Snapshots(SparkSession session, String given, Map<?, ?> known) throws Exception {
        query = given;
        findTables((TreeNode) session.sessionState().sqlParser().parsePlan(given));
        for (Object end : tables.descendingKeySet()) {
            String table = (String) tables.get(end);
            String name = plain(table);
            String newest = defined.contains(name) ? null : newest(session, table);
            if (newest == null) continue;
            Object version = known.containsKey(name) ? known.get(name) : versions.containsKey(name) ? versions.get(name) : newest;
            versions.put(name, version);
            isUpToDate &= version.equals(newest);
            int at = ((Integer) end).intValue();
            query = query.substring(0, at) + " VERSION AS OF " + version + query.substring(at);
        }
    }

    /** A table that has its own VERSION AS OF is no child of its node, and so is left alone. */
    private void findTables(TreeNode node) {
        if (node instanceof UnresolvedRelation) note((UnresolvedRelation) node);
        for (scala.collection.Iterator children = ((scala.collection.Iterable) node.children()).iterator(); children.hasNext();) findTables((TreeNode) children.next());
        for (scala.collection.Iterator inner = ((scala.collection.Iterable) node.innerChildren()).iterator(); inner.hasNext();) {
            TreeNode each = (TreeNode) inner.next();
            if (each instanceof SubqueryAlias) defined.add(plain(((SubqueryAlias) each).alias()));
            findTables(each);
        }
    }

    private void note(UnresolvedRelation relation) {
        if (relation.origin().line().isEmpty()) return;
        int start = ((Integer) relation.origin().startPosition().get()).intValue();
        int lineStart = 0;
        for (int line = ((Integer) relation.origin().line().get()).intValue(); line > 1; line--) lineStart = query.indexOf('\n', lineStart) + 1;
        Matcher name = NAME.matcher(query).region(Math.min(lineStart + start, query.length()), query.length());
        if (name.lookingAt() && plain(name.group()).equals(plain(relation.tableName()))) tables.put(Integer.valueOf(name.end()), name.group());
    }

    private static String plain(String name) {
        return name.contains("/") ? name.replace("`", "") : name.replaceAll("[`\\s]", "").toLowerCase(Locale.ROOT);
    }

    /** Null for a table that has no versions, or is read by a branch or a tag. */
    private static String newest(SparkSession session, String table) throws Exception {
        if (!Catalog.isDeltaPath(table)) {
            List<?> details;
            try {
                details = Catalog.details(session, table);
            } catch (Exception noTable) {
                return null; // the query itself says why, unless it is one such as parquet.`PATH`
            }
            if (!Catalog.detail(details, "Provider").equalsIgnoreCase("delta")) {
                Matcher snapshot = ICEBERG_VERSION.matcher(Catalog.detail(details, "Table Properties"));
                boolean isMain = !plain(table).matches(ICEBERG_REFERENCE) && !session.conf().contains("spark.wap.branch");
                return isMain && snapshot.find() ? snapshot.group(1) : null;
            }
        }
        List<?> commits = session.sql("DESCRIBE HISTORY " + table + " LIMIT 1").collectAsList();
        return String.valueOf(((Row) commits.get(0)).get(0));
    }
}
