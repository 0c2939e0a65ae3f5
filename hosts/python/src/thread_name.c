#include "hosts/python/src/thread_name.h"

#include "hosts/python/src/objects.h"
#include "hosts/python/src/peek.h"

static bool is_bootstrap(bp_buffer *scratch, const frame_view *frame)
{
    return frame->code &&
           object_put_text(scratch, peek_pointer((const void *)&frame->code->co_qualname)) &&
           strcmp(bp_buffer_text(scratch), "Thread._bootstrap") == 0;
}

/* The Thread is `self` in the outermost frame. threading's own table goes by an id that the next
 * thread is given again. */
bool thread_name_read(bp_buffer *name, const frame_view *outermost, unsigned long native_id)
{
    bp_buffer_clear(name);
    const void *self = is_bootstrap(name, outermost)
                           ? peek_pointer(frame_value_place(outermost->address, 0))
                           : NULL;
    bp_buffer_clear(name);
    if (object_put_text(name, object_attribute(frame_value((uintptr_t)self), KEY_NAME)))
        return true;
    bp_buffer_put_text(name, native_id == (unsigned long)getpid() ? "MainThread" : "Thread");
    return false;
}
