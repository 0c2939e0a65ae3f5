#include "server/live/omissions.h"

#include "schema/event_writer.h"
#include "schema/runtime_decode.h"
#include "server/live/procfs.h"

#define MAX_TRACKED (1U << 16) /* of threads, and of addresses */

void live_omissions_fini(live_omissions *omissions)
{
    bp_map_fini(&omissions->threads);
    bp_array_fini(&omissions->new_threads);
    bp_map_fini(&omissions->innermost);
    bp_array_fini(&omissions->stubs);
}

void live_omissions_note_sample(live_omissions *omissions, const bp_reader_event *sample)
{
    if (omissions->threads.count == MAX_TRACKED)
        bp_map_clear(&omissions->threads);
    if (omissions->pid != 0 && (*bp_map_insert(&omissions->threads, sample->thread))++ == 0)
        *bp_array_push(&omissions->new_threads) = sample->thread;
    const bp_reader_stack *stack = sample->stack;
    if (!stack || stack->depth < 2 || !bp_decode_sample(sample->payload).waiting)
        return;
    live_stub stub = {bp_reader_stack_address(stack, 0), bp_reader_stack_address(stack, 1)};
    if (omissions->innermost.count < MAX_TRACKED &&
        (*bp_map_insert(&omissions->innermost, stub.address))++ == 0)
        *bp_array_push(&omissions->stubs) = stub;
}

void live_omissions_name_threads(live_omissions *omissions, bp_writer *writer, uint64_t ticks)
{
    bp_buffer packed = {0};
    for (size_t index = 0; index < omissions->new_threads.count; index++) {
        Bp__Thread thread = BP__THREAD__INIT;
        thread.id = omissions->new_threads.items[index];
        thread.name = procfs_thread_name(omissions->pid, thread.id);
        Bp__Record record = BP__RECORD__INIT;
        record.n_threads = 1;
        record.threads = (Bp__Thread *[]){&thread};
        if (thread.name)
            bp_record_pack(&packed, &record);
        bp_free(NULL, thread.name);
    }
    omissions->new_threads.count = 0;
    /* dotnet-trace takes the time between two records of one thread for time spent in the first. */
    uint64_t own_thread = writer->own_thread;
    writer->own_thread -= omissions->threads.count;
    bp_write_packed_record(writer, ticks, &packed);
    bp_writer_forget_thread(writer, writer->own_thread);
    writer->own_thread = own_thread;
    bp_buffer_fini(&packed);
}

void live_omissions_name_stubs(live_omissions *omissions, size_t count,
                               uint64_t (*find_module)(void *user, uint64_t address), void *user,
                               bp_writer *writer, uint64_t ticks)
{
    live_stub *stubs = omissions->stubs.items;
    for (size_t index = 0; index < count; index++) {
        uint64_t address = stubs[index].address;
        uint64_t module = find_module(user, stubs[index].caller);
        if (module != 0 && find_module(user, address) == 0)
            bp_write_method(writer, ticks, BP_WRITER_AT_LOAD,
                            &(bp_writer_method){address, module, address, 1, 0, "Interop",
                                                "[call into native code]", ""});
    }
    if (count > 0)
        memmove(stubs, stubs + count, (omissions->stubs.count -= count) * sizeof *stubs);
}
