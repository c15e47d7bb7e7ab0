package mlsubmit.sysds;

import javassist.bytecode.AccessFlag;
import javassist.bytecode.Bytecode;
import javassist.bytecode.ClassFile;
import javassist.bytecode.CodeAttribute;
import javassist.bytecode.ConstPool;
import javassist.bytecode.MethodInfo;
import javassist.bytecode.Opcode;
import javassist.bytecode.StackMapTable;

/**
 * Makes each of the runtime's Java kernels below first offer its work to the method of the same
 * name in NativeBlas, which returns the result, or null to decline.
 */
final class BlasPatch {
    private static final String DATA = "org/apache/sysds/runtime/matrix/data/";
    private static final String HOOKS = "mlsubmit/sysds/NativeBlas";
    /** A class, then its methods. In their types M is a MatrixBlock and P a DnnParameters. */
    private static final String[][] KERNELS = {
        {"LibMatrixMult", "matrixMult MMMZI M", "matrixMultTransposeSelf MMZZ V", "matrixMultTransposeSelf MMZI V"},
        {"LibMatrixDNN", "conv2d MMMP V", "conv2dBackwardFilter MMMP V", "conv2dBackwardData MMMP V"},
    };

    private static boolean wasTried;
    static volatile boolean isApplied;

    /** Must come before the first script. If it fails, Java's kernels do all the work. */
    static synchronized void apply() {
        if (wasTried) return;
        wasTried = true;
        try {
            Patches.share(HOOKS);
            for (String[] kernels : KERNELS) {
                ClassFile file = Patches.open(DATA + kernels[0]);
                for (int i = 1; i < kernels.length; i++) wrap(file, kernels[i].split(" "));
                Patches.load(file);
            }
            isApplied = true;
        } catch (Throwable e) {
            System.err.println("WARN the BLAS patch does not fit this runtime: " + e);
        }
    }

    /** Renames the kernel, and puts in its place: r = NativeBlas.kernel(...); r != null ? r : renamed(...). */
    private static void wrap(ClassFile file, String[] kernel) throws Exception {
        String name = kernel[0];
        String parameters = "(" + descriptor(kernel[1]) + ")";
        String type = parameters + descriptor(kernel[2]);
        int leave = kernel[2].equals("V") ? Opcode.RETURN : Opcode.ARETURN;
        MethodInfo original = Patches.find(file, name, type);
        if ((original.getAccessFlags() & AccessFlag.STATIC) == 0) throw new NoSuchMethodException(name + " is not static");
        original.setName(name + "InJava");
        ConstPool constants = file.getConstPool();
        Bytecode code = new Bytecode(constants, 0, kernel[1].length());
        loadParameters(code, kernel[1]);
        code.addInvokestatic(HOOKS, name, parameters + descriptor("M"));
        code.addOpcode(Opcode.DUP);
        code.addOpcode(Opcode.IFNULL);
        code.addIndex(4); // over this jump and the return
        code.addOpcode(leave);
        StackMapTable.Writer frames = new StackMapTable.Writer(8);
        frames.sameLocals(code.currentPc(), StackMapTable.OBJECT, constants.addClassInfo(DATA + "MatrixBlock"));
        code.addOpcode(Opcode.POP);
        loadParameters(code, kernel[1]);
        code.addInvokestatic(file.getName(), name + "InJava", type);
        code.addOpcode(leave);
        code.setMaxStack(kernel[1].length());
        CodeAttribute body = code.toCodeAttribute();
        body.setAttribute(frames.toStackMapTable(constants));
        MethodInfo wrapper = new MethodInfo(constants, name, type);
        wrapper.setAccessFlags(AccessFlag.PUBLIC | AccessFlag.STATIC);
        wrapper.setCodeAttribute(body);
        file.addMethod2(wrapper);
    }

    private static void loadParameters(Bytecode code, String types) {
        for (int i = 0; i < types.length(); i++) {
            if ("MP".indexOf(types.charAt(i)) >= 0) code.addAload(i);
            else code.addIload(i);
        }
    }

    private static String descriptor(String types) {
        return types.replace("P", "L" + DATA + "DnnParameters;").replace("M", "L" + DATA + "MatrixBlock;");
    }
}
