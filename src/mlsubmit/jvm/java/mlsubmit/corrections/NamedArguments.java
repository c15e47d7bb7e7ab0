package mlsubmit.corrections;

import java.util.List;
import org.apache.sysds.parser.LanguageException;
import org.apache.sysds.parser.ParameterExpression;

/** Most native functions take their arguments in order, whatever names they are given. */
public final class NamedArguments {
    /** Options of numpy and R, whose values would be taken for operands. */
    private static final String FOREIGN = "axis|keepdims|ddof|dims?|MARGIN|initial|length|len|num";
    private static final String[] OF_SEQ = {"from|start", "to|stop|end", "by|step|incr(ement)?"};

    public static void check(Object function, List<?> arguments) {
        String called = function.toString().toLowerCase();
        for (int i = 0; i < arguments.size(); i++) {
            String name = ((ParameterExpression) arguments.get(i)).getName();
            if (name == null || called.matches("list|[cr]bind")) continue;
            boolean isMisplaced = called.equals("seq") && i < OF_SEQ.length && !name.matches(OF_SEQ[i]);
            if (isMisplaced || name.matches(FOREIGN)) throw new LanguageException("the argument " + name + "= does not exist, or not in this position");
        }
    }
}
