package mlsubmit.driver;

import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import mlsubmit.storage.Storage;
import org.apache.hadoop.conf.Configuration;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;

/**
 * Holds the driver until the launcher sends it the "sources" to import, which may be none. Each line
 * before that on the named pipe is a question about the remote inputs, as for the agent, so a
 * launcher on this machine needs no JVM of its own to look at them.
 */
final class Hold {
    /** Returns an object with the "sources". */
    static Request answer(File pipe, Frames frames, Configuration hadoop) throws Exception {
        BufferedReader questions = new BufferedReader(new InputStreamReader(new FileInputStream(pipe), "UTF-8"));
        try {
            for (String line = questions.readLine(); line != null; line = questions.readLine()) {
                Map<?, ?> question = (Map<?, ?>) Json.parse(line);
                if (question.containsKey("sources")) return new Request(question);
                if (question.containsKey("refusal")) {
                    List<?> told = (List<?>) question.get("refusal");
                    throw new Refusal(((Long) told.get(0)).intValue(), (String) told.get(1), (String) told.get(2));
                }
                frames.send("answer", Json.write(reply(question, hadoop)));
            }
            throw new java.io.EOFException("the launcher has gone");
        } finally {
            questions.close();
        }
    }

    private static Object reply(Map<?, ?> question, Configuration hadoop) {
        Map<Object, Object> reply = new HashMap<Object, Object>();
        try {
            Object ask = question.get("ask");
            if (ask.equals("list")) {
                reply.put("answer", Storage.list(question, hadoop));
            } else if (ask.equals("sample")) {
                reply.put("answer", Storage.sample(question, hadoop));
            } else {
                SparkExecutionContext.getSparkContextStatic();
                reply.put("answer", Members.DESCRIBE.call(null, question));
            }
        } catch (Throwable e) {
            e.printStackTrace();
            List<Object> causes = new ArrayList<Object>();
            for (Throwable cause = e; cause != null && causes.size() < 32; cause = cause.getCause()) causes.add(cause.toString());
            reply.put("causes", causes);
        }
        return reply;
    }
}
