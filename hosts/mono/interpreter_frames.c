#include "hosts/mono/interpreter_frames.h"

#include <sys/uio.h>
#include <unistd.h>

/* The start of Mono's InterpFrame, which lies in its caller's part of the machine's stack. */
typedef struct {
    uintptr_t caller;   /* 0 where native code called */
    uintptr_t compiled; /* starts with the MonoMethod */
    uintptr_t result;
    uintptr_t arguments;
    uintptr_t values; /* the lowest address of the method's own part of the stack */
} frame_layout;

/* Each word may be anything, and the thread may wake meanwhile. */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t word_at(uintptr_t address)
{
    return *(const volatile uintptr_t *)address;
}

static frame_layout frame_at(uintptr_t address)
{
    return (frame_layout){.caller = word_at(address + offsetof(frame_layout, caller)),
                          .compiled = word_at(address + offsetof(frame_layout, compiled)),
                          .values = word_at(address + offsetof(frame_layout, values))};
}

/* The kernel does the reading, since a false frame points anywhere. */
static MonoMethod *method_of(const mono_host *host, const frame_layout *frame)
{
    MonoMethod *method = NULL;
    struct iovec from = {(void *)frame->compiled, sizeof(uintptr_t)};
    process_vm_readv(getpid(), &(struct iovec){&method, from.iov_len}, 1, &from, 1, 0);
    return method && bp_map_find(&host->functions, (uintptr_t)method) ? method : NULL;
}

/* A method's part of the stack points to its frame. That of a method which has returned is the
 * first thing that other calls overwrite. */
static bool is_pointed_to(uintptr_t address, uintptr_t values)
{
    for (uintptr_t word = address; word > values;) {
        word -= sizeof word;
        if (word_at(word) == address)
            return true;
    }
    return false;
}

/* Adds a frame and its callers, and gives the address of the last; or adds nothing and gives 0. */
static uintptr_t add_chain(const mono_host *host, uintptr_t address, uintptr_t lowest,
                           uintptr_t end, interpreter_frames *frames)
{
    size_t first = frames->count;
    for (uintptr_t callee = 0;
         address % sizeof address == 0 && address <= end - sizeof(frame_layout);) {
        frame_layout frame = frame_at(address);
        if (frame.values < lowest || frame.values >= (callee ? callee : address) ||
            (frame.caller != 0 && frame.caller <= address))
            break;
        MonoMethod *method = method_of(host, &frame);
        if (!method ||
            (callee ? host_is_native(host, method) : !is_pointed_to(address, frame.values)))
            break;
        *bp_array_push(frames) = (interpreter_frame){method, frame.values};
        if (frame.caller == 0)
            return address;
        lowest = frame.values + 1;
        callee = address;
        address = frame.caller;
    }
    frames->count = first;
    return 0;
}

void interpreter_frames_find(const mono_host *host, uintptr_t pointer, uintptr_t end,
                             interpreter_frames *frames)
{
    frames->count = 0;
    uintptr_t lowest = pointer;
    for (uintptr_t address = pointer - pointer % sizeof pointer; address < end;
         address += sizeof address) {
        uintptr_t outermost = add_chain(host, address, lowest, end, frames);
        if (outermost)
            address = lowest = outermost;
    }
}
