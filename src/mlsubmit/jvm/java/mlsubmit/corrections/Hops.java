package mlsubmit.corrections;

import org.apache.sysds.hops.BinaryOp;
import org.apache.sysds.hops.Hop;
import org.apache.sysds.hops.LiteralOp;
import org.apache.sysds.hops.UnaryOp;
import org.apache.sysds.hops.rewrite.HopRewriteUtils;

/** Questions about the compiler's high-level operators (hops), which decide whether a rewrite is safe. */
public final class Hops {
    /** Null if it has no such input, so that calls can be chained. */
    public static Hop input(Hop hop, int place) {
        Object input = hop != null && place < hop.getInput().size() ? hop.getInput().get(place) : null;
        return (Hop) input;
    }

    /** The name of a unary or binary operator, such as PLUS. */
    public static boolean is(Hop hop, String pattern) {
        if (hop instanceof UnaryOp) return ((UnaryOp) hop).getOp().name().matches(pattern);
        return hop instanceof BinaryOp && ((BinaryOp) hop).getOp().name().matches(pattern);
    }

    public static boolean isPositiveLiteral(Hop hop) {
        return hop instanceof LiteralOp && HopRewriteUtils.getDoubleValueSafe((LiteralOp) hop) > 0;
    }

    public static boolean isMatrix(Hop hop) {
        return hop != null && hop.getDataType().isMatrix();
    }

    public static boolean hasTextInput(Hop hop) {
        for (Hop input : hop.getInput()) {
            if (input.getValueType().name().equals("STRING")) return true;
        }
        return false;
    }

    public static boolean hasUnknownInput(Hop hop) {
        for (int i = 0; input(hop, i) != null; i++) {
            if (isMatrix(input(hop, i)) && !input(hop, i).dimsKnown()) return true;
        }
        return false;
    }

    /** Whether it, or an input that a rewrite may look into, is an outer(). */
    public static boolean isNearOuter(Hop hop) {
        return isOuter(hop) || isOuter(input(hop, 0)) || isOuter(input(hop, 1));
    }

    public static boolean isOuter(Hop hop) {
        return hop instanceof BinaryOp && ((BinaryOp) hop).isOuter();
    }

    /** Whether it has two matrix operands, of which one may have to be repeated to fit the other. */
    public static boolean mayBroadcast(Hop hop) {
        Hop left = input(hop, 0);
        Hop right = input(hop, 1);
        return hop instanceof BinaryOp && isMatrix(left) && isMatrix(right) && !HopRewriteUtils.isEqualSize(left, right);
    }

    /** Whether it, or an input down to this depth, may broadcast. */
    public static boolean hasBroadcast(Hop hop, int depth) {
        if (hop == null || mayBroadcast(hop)) return hop != null;
        return depth > 0 && (hasBroadcast(input(hop, 0), depth - 1) || hasBroadcast(input(hop, 1), depth - 1));
    }

    /** Whether one of its two inputs has a scalar as its own first input. */
    public static boolean hasScaledInput(Hop hop) {
        return isScalar(input(input(hop, 0), 0)) && input(hop, 0) instanceof BinaryOp
            || isScalar(input(input(hop, 1), 0)) && input(hop, 1) instanceof BinaryOp;
    }

    public static boolean isScalar(Hop hop) {
        return hop != null && hop.getDataType().isScalar();
    }

    /** Whether its first input is known to have as many columns as its second has rows. */
    public static boolean isProductThatFits(Hop hop) {
        return input(hop, 1) != null && input(hop, 0).getDim2() >= 0 && input(hop, 0).getDim2() == input(hop, 1).getDim1();
    }

    /** Whether it works cell by cell on two matrices of one known shape. */
    public static boolean isCellByCell(Hop hop) {
        boolean hasMatrices = isMatrix(hop) && isMatrix(input(hop, 0)) && isMatrix(input(hop, 1));
        return hasMatrices && hop instanceof BinaryOp && ((BinaryOp) hop).supportsMatrixScalarOperations() && !mayBroadcast(hop);
    }
}
