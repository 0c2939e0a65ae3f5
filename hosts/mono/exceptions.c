#include "hosts/mono/exceptions.h"

#include <mono/metadata/appdomain.h>
#include <mono/metadata/class.h>
#include <mono/metadata/loader.h>
#include <mono/metadata/mono-debug.h>

#include "hosts/mono/assemblies.h"

typedef struct {
    const MonoMethod *method;
    bp_function *function; /* NULL if the method has no probes */
    uint32_t offset;       /* in the original */
} thrown_frame;

/* The stack at the thread's last throw, innermost first. Every doubt is settled by recording too
 * few frames: a throw inside a filter or a finally clause replaces the one under way, and in a
 * recursion the innermost call is taken for the one that caught. */
static _Thread_local thrown_frame frames[EXCEPTION_MAX_FRAMES];
static _Thread_local size_t frame_count;

static bool find_probed(mono_host *host, MonoMethod *method, probed_method *probed,
                        bp_function **function)
{
    MonoImage *image = mono_class_get_image(mono_method_get_class(method));
    uint32_t token = mono_method_get_token(method);
    pthread_mutex_lock(&host->lock);
    host_assembly *assembly = bp_map_find_pointer(&host->assemblies, (uintptr_t)image);
    bool found = assembly && assembly_find_probed(assembly, token, probed);
    *function = found ? assembly_function(assembly, token) : NULL;
    pthread_mutex_unlock(&host->lock);
    return found;
}

static mono_bool note_frame(MonoMethod *method, int32_t native_offset, int32_t il_offset,
                            mono_bool is_managed, void *host)
{
    (void)is_managed;
    thrown_frame *frame = &frames[frame_count++];
    *frame = (thrown_frame){.method = method};
    probed_method probed;
    bp_function *function;
    if (find_probed(host, method, &probed, &function)) {
        il_offset =
            mono_debug_il_offset_from_address(method, mono_domain_get(), (uint32_t)native_offset);
        frame->function = il_offset >= 0 ? function : NULL;
        frame->offset = probed_method_original_offset(&probed, (uint32_t)il_offset);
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
        if (frames[i].function)
            bp_function_left_early(frames[i].function, frames[i].offset);
        if (frames[i].method == catcher)
            break;
    }
    pthread_mutex_unlock(&host->lock);
    frame_count = 0;
}
