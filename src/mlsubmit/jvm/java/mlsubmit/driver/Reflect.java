package mlsubmit.driver;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/** Calls the runtime by name, so that one driver JAR serves every SystemDS and SystemML. */
final class Reflect {
    /** "org.apache.sysds" or "org.apache.sysml". */
    static String runtimePackage;

    static boolean isSystemML() {
        return runtimePackage.endsWith("sysml");
    }

    static Class type(String name) throws ClassNotFoundException {
        return Class.forName(runtimePackage + "." + name, true, Thread.currentThread().getContextClassLoader());
    }

    static boolean has(Object target, String method) {
        Method[] methods = classOf(target).getMethods();
        for (int i = 0; i < methods.length; i++) {
            if (methods[i].getName().equals(method)) return true;
        }
        return false;
    }

    /** A Class as the target means a static method. What the method throws is thrown as it is. */
    static Object call(Object target, String name, Object... args) throws Throwable {
        return invoke(classOf(target).getMethods(), target, name, args);
    }

    static Object callPrivate(Class type, String name, Object... args) throws Throwable {
        Method[] methods = type.getDeclaredMethods();
        Method.setAccessible(methods, true);
        return invoke(methods, type, name, args);
    }

    private static Object invoke(Method[] methods, Object target, String name, Object[] args) throws Throwable {
        for (int i = 0; i < methods.length; i++) {
            if (methods[i].getName().equals(name) && accepts(methods[i].getParameterTypes(), args)) {
                if (!Modifier.isPublic(methods[i].getDeclaringClass().getModifiers())) methods[i].setAccessible(true);
                try {
                    return methods[i].invoke(Modifier.isStatic(methods[i].getModifiers()) ? null : target, args);
                } catch (InvocationTargetException e) {
                    throw e.getCause();
                }
            }
        }
        throw new NoSuchMethodException(classOf(target).getName() + "." + name);
    }

    static Object create(Class type, Object... args) throws Throwable {
        Constructor[] constructors = type.getConstructors();
        for (int i = 0; i < constructors.length; i++) {
            if (accepts(constructors[i].getParameterTypes(), args)) return constructors[i].newInstance(args);
        }
        throw new NoSuchMethodException("new " + type.getName());
    }

    static Object get(Object target, String name) throws Exception {
        return field(target, name).get(target);
    }

    static void set(Object target, String name, Object value) throws Exception {
        field(target, name).set(target, value);
    }

    static Field field(Object target, String name) throws NoSuchFieldException {
        for (Class type = classOf(target); type != null; type = type.getSuperclass()) {
            try {
                Field field = type.getDeclaredField(name);
                field.setAccessible(true);
                return field;
            } catch (NoSuchFieldException e) {
                continue;
            }
        }
        throw new NoSuchFieldException(classOf(target).getName() + "." + name);
    }

    private static Class classOf(Object target) {
        return target instanceof Class ? (Class) target : target.getClass();
    }

    private static boolean accepts(Class[] types, Object[] args) {
        if (types.length != args.length) return false;
        for (int i = 0; i < types.length; i++) {
            if (args[i] != null && !types[i].isPrimitive() && !types[i].isInstance(args[i])) return false;
        }
        return true;
    }
}
