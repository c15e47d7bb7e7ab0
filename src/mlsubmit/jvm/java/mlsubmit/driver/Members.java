package mlsubmit.driver;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;

/** All reflection in the driver: the members that are private, or absent when we compile. */
public final class Members {
    private static final String SPARK = ".runtime.controlprogram.context.SparkExecutionContext";
    private static final String SIZE = SPARK + "$SparkClusterConfig";
    /** The package is compiled only for SystemDS on Spark 3. */
    private static final String GPU_POOL = ".runtime.instructions.gpu.context.GPUContextPool";
    private static final String CUDA = "jcuda.driver.JCudaDriver";

    static final Members LITERAL_TEXT = new Members(".parser.StringIdentifier", "_val");
    static final Members KNOWN_SOURCES = new Members(".parser.dml.DmlSyntacticValidator", "_tScripts");
    static final Members SPARK_CONTEXT = new Members(SPARK, "_spctx");
    static final Members PARALLELIZED_RDDS = new Members(SPARK, "_parRDDs");
    static final Members FORGET_RDDS = new Members(SPARK + "$MemoryManagerParRDDs", "clear");
    static final Members CLUSTER_SIZE = new Members(SPARK, "_sconf");
    static final Members SIZE_IS_FINAL = new Members(SIZE, "_confOnly");
    static final Members SIZE_THREADS = new Members(SIZE, "_defaultPar");
    static final Members SIZE_EXECUTORS = new Members(SIZE, "_numExecutors");
    static final Members SIZE_MEMORY = new Members(SIZE, "_memExecutor");
    static final Members SIZE_LEAST_DATA = new Members(SIZE, "_memDataMinFrac");
    static final Members SIZE_MOST_DATA = new Members(SIZE, "_memDataMaxFrac");
    static final Members SIZE_BROADCASTS = new Members(SIZE, "_memBroadcastFrac");
    public static final Members CONFIGURE_CODEGEN = new Members(".api.DMLScript", "configureCodeGen");
    static final Members FILE_SYSTEMS_LOADED = new Members("org.apache.hadoop.fs.FileSystem", "FILE_SYSTEMS_LOADED");
    static final Members UNSAFE = new Members("sun.misc.Unsafe", "theUnsafe");
    static final Members ALLOCATE = new Members("sun.misc.Unsafe", "allocateInstance");
    static final Members CORRECTED = new Members(".api.DMLScript", "correctedByMlsubmit");
    static final Members DESCRIBE = new Members("mlsubmit.tables.Catalog", "describe");
    static final Members SERVE_DISK = new Members("mlsubmit.executors.DriverDisk", "serve");
    static final Members CHECK_UP = new Members("mlsubmit.executors.Checkup", "run");
    static final Members IMPORT = new Members("mlsubmit.tables.Imports", "run");
    static final Members EXPORT = new Members("mlsubmit.tables.Exports", "write");
    static final Members CHECK_TABLE = new Members("mlsubmit.tables.TargetTable", "checked");
    public static final Members COUNT_GPUS = new Members(GPU_POOL, "getDeviceCount");
    public static final Members GPU_COUNT = new Members(GPU_POOL, "deviceCount");
    public static final Members CUDA_THROW = new Members(CUDA, "setExceptionsEnabled");
    public static final Members CUDA_INIT = new Members(CUDA, "cuInit");
    public static final Members CUDA_COUNT = new Members(CUDA, "cuDeviceGetCount");

    private final String owner;
    final String name;

    /** An owner that starts with a dot is in the runtime's package. */
    private Members(String owner, String name) {
        this.owner = owner.startsWith(".") ? Engine.PACKAGE + owner : owner;
        this.name = name;
    }

    /** Here and below, the target of a static member is null. */
    Object get(Object target) throws ReflectiveOperationException {
        return field().get(target);
    }

    public void set(Object target, Object value) throws ReflectiveOperationException {
        field().set(target, value);
    }

    /** Overloads are told apart by their length. What the method throws is thrown as it is. */
    public Object call(Object target, Object... args) throws Throwable {
        for (Method method : type().getDeclaredMethods()) {
            if (!method.getName().equals(name) || method.getParameterTypes().length != args.length) continue;
            method.setAccessible(true);
            try {
                return method.invoke(target, args);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        }
        throw new NoSuchMethodException(missing());
    }

    /** The value of each field that the runtime's classes give this object. */
    static List<Object> values(Object object) throws IllegalAccessException {
        List<Object> values = new ArrayList<Object>();
        for (Class<?> type = object.getClass(); type.getName().startsWith(Engine.PACKAGE); type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (Modifier.isStatic(field.getModifiers())) continue;
                field.setAccessible(true);
                values.add(field.get(object));
            }
        }
        return values;
    }

    private Field field() throws ReflectiveOperationException {
        for (Class<?> type = type(); type != null; type = type.getSuperclass()) {
            try {
                Field field = type.getDeclaredField(name);
                field.setAccessible(true);
                return field;
            } catch (NoSuchFieldException inherited) {
                continue;
            }
        }
        throw new NoSuchFieldException(missing());
    }

    private Class<?> type() throws ClassNotFoundException {
        return Class.forName(owner, false, Thread.currentThread().getContextClassLoader());
    }

    private String missing() {
        return owner + " has no " + name + " in this release; use SystemDS 3.2 to 3.4 or SystemML 1.2";
    }
}
