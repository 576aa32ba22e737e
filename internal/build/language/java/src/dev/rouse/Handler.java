package dev.rouse;

import io.kubeless.Context;
import io.kubeless.Event;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/** The user's method, and the one object on which every call is made. */
final class Handler {
    private static final String NAME = System.getenv("FUNC_HANDLER");

    private final Method method;
    private final Object target;

    Handler(String className) throws ReflectiveOperationException {
        method = find(className);
        Class<?> type = Class.forName(className);
        target = Modifier.isStatic(method.getModifiers()) ? null : type.getConstructor().newInstance();
    }

    /** Checks a class at build time, without running any of it. */
    public static void main(String[] arguments) {
        try {
            find(arguments[0]);
        } catch (ReflectiveOperationException e) {
            System.err.println(System.getenv("MOD_NAME") + ".java: the handler must be a method \"public String " + NAME
                + "(Event event, Context context)\" of a public class with a constructor that takes nothing."
                + " Not found: " + e.getMessage());
            System.exit(1);
        }
    }

    private static Method find(String className) throws ReflectiveOperationException {
        Class<?> type = Class.forName(className, false, Handler.class.getClassLoader());
        Method found = type.getMethod(NAME, Event.class, Context.class);
        if (found.getReturnType() != String.class && found.getReturnType() != Object.class) {
            throw new NoSuchMethodException("a " + NAME + " that returns a String");
        }
        if (!Modifier.isStatic(found.getModifiers())) {
            type.getConstructor();
        }
        found.setAccessible(true);
        return found;
    }

    String call(Event event) throws ReflectiveOperationException {
        Context context = new Context(
            NAME, System.getenv("FUNC_TIMEOUT"), System.getenv("FUNC_RUNTIME"), System.getenv("FUNC_MEMORY_LIMIT"));
        Object result = method.invoke(target, event, context);
        if (result == null) {
            throw new IllegalStateException(NAME + " returned null: return \"\" for an empty body");
        }
        int status = event.Extensions.Response.Status;
        if (status < 200 || status > 599) {
            throw new IllegalStateException(NAME + " set the status " + status + ": use one from 200 to 599");
        }
        return result.toString();
    }
}
