package mlsubmit.tables;

import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import mlsubmit.driver.Request;
import org.apache.spark.sql.catalyst.InternalRow;

/** A row of a text file, of which Spark gives each line's bytes. */
abstract class LineCells extends Cells {
    private static final char BYTE_ORDER_MARK = 0xfeff;
    private static final char UNREADABLE = 0xfffd;

    private final Charset encoding;
    private final boolean refusesBadBytes;
    final boolean isAtTop;

    LineCells(Request layout, boolean isAtTop) {
        encoding = Charset.forName(layout.text("encoding"));
        refusesBadBytes = layout.is("refuses_bad_bytes");
        this.isAtTop = isAtTop;
    }

    final boolean take(InternalRow row) throws Fault {
        byte[] bytes = row.getUTF8String(0).getBytes();
        String decoded = new String(bytes, encoding);
        line++;
        if (refusesBadBytes && decoded.indexOf(UNREADABLE) >= 0) {
            try {
                encoding.newDecoder().decode(ByteBuffer.wrap(bytes));
            } catch (CharacterCodingException e) {
                throw new Fault("this is not text in " + encoding.name(), "name its encoding, for example --csv $.encoding=cp1252");
            }
        }
        boolean isMarked = isAtTop && line == 1 && decoded.indexOf(BYTE_ORDER_MARK) == 0;
        return takeLine(isMarked ? decoded.substring(1) : decoded);
    }

    abstract boolean takeLine(String content) throws Fault;
}
