#include "hosts/mono/interpreter_frames.h"

#include <fcntl.h>
#include <unistd.h>

/* The start of Mono's InterpFrame, which lies in its caller's part of the machine's stack. */
typedef struct {
    uintptr_t caller;   /* 0 where native code called */
    uintptr_t compiled; /* starts with the MonoMethod */
    uintptr_t result;
    uintptr_t arguments;
    uintptr_t values; /* the lowest address of the method's own part of the stack */
} frame_layout;

typedef struct {
    const mono_host *host;
    int memory; /* the process's, as a file: a sandbox may kill for process_vm_readv() */
    uintptr_t end;
    interpreter_frames *frames;
} search;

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
static MonoMethod *method_of(const search *self, const frame_layout *frame)
{
    uintptr_t method = 0;
    bool is_read = pread(self->memory, &method, sizeof method, (off_t)frame->compiled) > 0;
    return is_read && method && bp_map_find(&self->host->functions, method) ? (MonoMethod *)method
                                                                            : NULL;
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
static uintptr_t add_chain(const search *self, uintptr_t address, uintptr_t lowest)
{
    interpreter_frames *frames = self->frames;
    size_t first = frames->count;
    for (uintptr_t callee = 0;
         address % sizeof address == 0 && address <= self->end - sizeof(frame_layout);) {
        frame_layout frame = frame_at(address);
        if (frame.values < lowest || frame.values >= (callee ? callee : address) ||
            (frame.caller != 0 && frame.caller <= address))
            break;
        MonoMethod *method = method_of(self, &frame);
        if (!method ||
            (callee ? host_is_native(self->host, method) : !is_pointed_to(address, frame.values)))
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

bool interpreter_frames_find(const mono_host *host, uintptr_t pointer, uintptr_t end,
                             interpreter_frames *frames)
{
    frames->count = 0;
    search self = {host, open("/proc/self/mem", O_RDONLY | O_CLOEXEC), end, frames};
    if (self.memory < 0)
        return false;
    uintptr_t lowest = pointer;
    for (uintptr_t address = pointer - pointer % sizeof pointer; address < end;
         address += sizeof address) {
        uintptr_t outermost = add_chain(&self, address, lowest);
        if (outermost)
            address = lowest = outermost;
    }
    close(self.memory);
    return true;
}
