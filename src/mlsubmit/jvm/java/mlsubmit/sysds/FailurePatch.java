package mlsubmit.sysds;

import javassist.bytecode.AccessFlag;
import javassist.bytecode.Bytecode;
import javassist.bytecode.ClassFile;
import javassist.bytecode.CodeAttribute;
import javassist.bytecode.ConstPool;
import javassist.bytecode.MethodInfo;
import javassist.bytecode.Opcode;
import javassist.bytecode.StackMapTable;

/** Has the runtime tell Failures of each instruction that throws. Its own messages name only a block of lines. */
final class FailurePatch {
    private static final String RUNTIME = "org/apache/sysds/runtime/";
    private static final String HOOKS = "mlsubmit/sysds/Failures";
    private static final String METHOD = "executeSingleInstruction";
    private static final String PARAMETERS = "L" + RUNTIME + "instructions/Instruction;L" + RUNTIME + "controlprogram/context/ExecutionContext;";

    private static boolean wasTried;

    /** Must come before the first script. */
    static synchronized void apply() {
        if (wasTried) return;
        wasTried = true;
        try {
            Patches.share(HOOKS);
            ClassFile file = Patches.open(RUNTIME + "controlprogram/ProgramBlock");
            wrap(file);
            Patches.load(file);
        } catch (Throwable e) {
            System.err.println("WARN the patch that finds a failure's line does not fit this runtime: " + e);
        }
    }

    /** Renames the method, and puts in its place: try { renamed(i, c); } catch (e) { Failures.note(e, this, i, c); throw e; }. */
    private static void wrap(ClassFile file) throws Exception {
        String type = "(" + PARAMETERS + ")V";
        MethodInfo original = Patches.find(file, METHOD, type);
        original.setName(METHOD + "Unwatched");
        ConstPool constants = file.getConstPool();
        Bytecode code = new Bytecode(constants, 0, 3);
        for (int i = 0; i < 3; i++) code.addAload(i);
        code.addInvokespecial(file.getName(), METHOD + "Unwatched", type);
        code.addOpcode(Opcode.RETURN);
        int handler = code.currentPc();
        code.addExceptionHandler(0, handler, handler, "java.lang.RuntimeException");
        StackMapTable.Writer frames = new StackMapTable.Writer(8);
        frames.sameLocals(handler, StackMapTable.OBJECT, constants.addClassInfo("java.lang.RuntimeException"));
        code.addOpcode(Opcode.DUP);
        for (int i = 0; i < 3; i++) code.addAload(i);
        code.addInvokestatic(HOOKS, "note", "(Ljava/lang/Throwable;Ljava/lang/Object;" + PARAMETERS + ")V");
        code.addOpcode(Opcode.ATHROW);
        code.setMaxStack(5);
        CodeAttribute body = code.toCodeAttribute();
        body.setAttribute(frames.toStackMapTable(constants));
        MethodInfo wrapper = new MethodInfo(constants, METHOD, type);
        wrapper.setAccessFlags(original.getAccessFlags() & ~AccessFlag.SYNCHRONIZED);
        wrapper.setCodeAttribute(body);
        file.addMethod2(wrapper);
    }
}
