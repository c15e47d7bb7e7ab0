package mlsubmit.tables;

import java.util.ArrayDeque;
import java.util.Iterator;

/** An iterator that makes its items a few at a time, so that no partition is held whole. */
abstract class Pull implements Iterator<Object> {
    final ArrayDeque<Object> ready = new ArrayDeque<Object>();

    /** May add to `ready`. False once there is no more to come. */
    abstract boolean advance();

    public boolean hasNext() {
        boolean hasMore = true;
        while (ready.isEmpty() && hasMore) hasMore = advance();
        return !ready.isEmpty();
    }

    public Object next() {
        hasNext();
        return ready.remove();
    }
}
