#include "hosts/mono/exceptions.h"

#include <mono/metadata/appdomain.h>
#include <mono/metadata/class.h>
#include <mono/metadata/loader.h>
#include <mono/metadata/mono-debug.h>

#include "hosts/mono/assemblies.h"

typedef struct {
    const MonoMethod *method;
    const counted_function *first; /* of its source files' functions; NULL if it has no probes */
    const counted_function *end;
    uint32_t offset; /* in the original */
} thrown_frame;

/* The stack at the thread's last throw, innermost first. Every doubt is settled by recording too
 * few frames: a throw inside a filter or a finally clause replaces the one under way, and in a
 * recursion the innermost call is taken for the one that caught. */
static _Thread_local thrown_frame frames[EXCEPTION_MAX_FRAMES];
static _Thread_local size_t frame_count;

static thrown_frame find_probed(mono_host *host, MonoMethod *method)
{
    MonoImage *image = mono_class_get_image(mono_method_get_class(method));
    uint32_t token = mono_method_get_token(method);
    thrown_frame frame = {.method = method};
    pthread_mutex_lock(&host->lock);
    host_assembly *assembly = bp_map_find_pointer(&host->assemblies, (uintptr_t)image);
    frame.first = frame.end = assembly ? bp_map_find_pointer(&assembly->probed, token) : NULL;
    while (frame.end && frame.end < assembly->probed_end && frame.end->copy_token == token)
        frame.end++;
    pthread_mutex_unlock(&host->lock);
    return frame;
}

static mono_bool note_frame(MonoMethod *method, int32_t native_offset, int32_t il_offset,
                            mono_bool is_managed, void *host)
{
    (void)is_managed;
    thrown_frame *frame = &frames[frame_count++];
    *frame = find_probed(host, method);
    if (frame->first) {
        il_offset =
            mono_debug_il_offset_from_address(method, mono_domain_get(), (uint32_t)native_offset);
        frame->offset = map_original_offset(frame->first->moves, (uint32_t)il_offset);
        frame->end = il_offset >= 0 ? frame->end : frame->first;
    }
    return frame_count == EXCEPTION_MAX_FRAMES;
}

void exceptions_note_throw(mono_host *host)
{
    frame_count = 0;
    if (host->wants_exits)
        mono_stack_walk_no_il(note_frame, host);
}

void exceptions_note_catch(mono_host *host, const MonoMethod *catcher)
{
    if (frame_count == 0)
        return;
    pthread_mutex_lock(&host->lock);
    for (size_t i = 0; i < frame_count; i++) {
        for (const counted_function *each = frames[i].first; each != frames[i].end; each++) {
            if (each->sums.count > 0)
                bp_function_left_early(each->function, frames[i].offset);
        }
        if (frames[i].method == catcher)
            break;
    }
    pthread_mutex_unlock(&host->lock);
    frame_count = 0;
}
