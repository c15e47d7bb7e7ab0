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

    private final String encoding;
    /** For an encoding of one byte to a character: all of them, so that Java need not know it. */
    private final String characters;
    private Charset charset;
    final boolean isAtTop;

    LineCells(Request layout, boolean isAtTop) {
        encoding = layout.text("encoding");
        characters = layout.text("characters");
        this.isAtTop = isAtTop;
    }

    final boolean take(InternalRow row) throws Fault {
        line++;
        String decoded = decode(row.getUTF8String(0).getBytes());
        boolean isMarked = isAtTop && line == 1 && decoded.indexOf(BYTE_ORDER_MARK) == 0;
        return takeLine(isMarked ? decoded.substring(1) : decoded);
    }

    private String decode(byte[] bytes) throws Fault {
        String[] named = {"encoding", encoding};
        if (characters != null) {
            char[] text = new char[bytes.length];
            for (int i = 0; i < text.length; i++) {
                text[i] = characters.charAt(bytes[i] & 0xff);
                if (text[i] == UNREADABLE) throw new Fault("not_text", named);
            }
            return new String(text);
        }
        if (charset == null && !Charset.isSupported(encoding)) throw new Fault("foreign_encoding", named);
        if (charset == null) charset = Charset.forName(encoding);
        String text = new String(bytes, charset);
        try {
            return text.indexOf(UNREADABLE) < 0 ? text : charset.newDecoder().decode(ByteBuffer.wrap(bytes)).toString();
        } catch (CharacterCodingException e) {
            throw new Fault("not_text", named);
        }
    }

    abstract boolean takeLine(String content) throws Fault;
}
