package mlsubmit.driver;

/** A table that an output goes to, for code that must also compile without Spark SQL. See TargetTable.java. */
public interface Target {
    void prepare(String written, Frames frames) throws Exception;

    void commit() throws Exception;

    void release();
}
