#include "hosts/python/src/handlers.h"

#include "hosts/python/src/counting.h"
#include "hosts/python/src/covering.h"
#include "hosts/python/src/fusion.h"
#include "hosts/python/src/greenlets.h"
#include "hosts/python/src/jumps.h"
#include "hosts/python/src/opcode_events.h"
#include "hosts/python/src/unwinding.h"
#include "hosts/python/src/wanted.h"

static const int global_events[] = {
    [BP_COUNTS_CALLS] = EVENT_BIT(EVENT_START),
    [BP_COUNTS_BLOCKS] = EVENT_BIT(EVENT_START) | EVENT_BIT(EVENT_RESUME) | EVENT_BIT(EVENT_RAISE) |
                         EVENT_BIT(EVENT_RERAISE) | EVENT_BIT(EVENT_HANDLED),
};

static bp_counts mode;
static bool is_covering;

typedef struct {
    const void *frame;
    PyCodeObject *code;
    uint32_t unit;
    /* Its thread is inside another tool's callback. Frames there get no events, and the one that
     * caused the callback may or may not have had ours. */
    bool unclear;
} flying_frame;

static void visit_frames(void (*visit)(const flying_frame *))
{
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    for (; thread; thread = PyThreadState_Next(thread)) {
        for (const void *frame = frame_innermost(thread); frame;) {
            frame_view view = frame_read(frame);
            if (view.code && catalog_is_live(view.code))
                visit(&(flying_frame){frame, view.code, frame_unit(&view), thread->tracing > 0});
            frame = view.caller;
        }
    }
}

static void inherit_frame(const flying_frame *flying)
{
    code_entry *entry = catalog_find(flying->code);
    bool counted_already = entry && entry->blocks && !entry->blocks->fresh;
    entry = handlers_prepare(flying->code);
    if (counted_already || !entry || !entry->blocks)
        return;
    entry->blocks->fresh = true;
    if (flying->unclear)
        bp_function_mark_approximate(entry->function);
    else
        tally_inherit_frame(entry->blocks, flying->frame, flying->unit);
}

static void tell_place(PyCodeObject *code, uint32_t unit)
{
    code_entry *entry = catalog_find(code);
    flow_graph graph;
    if (!entry || !flow_init(&graph, code))
        return;
    unit = tally_place(&graph, unit);
    if (unit != NO_UNIT)
        bp_function_under_way(entry->function, unit * UNIT_SIZE);
    flow_fini(&graph);
}

static void tell_frame(const flying_frame *flying)
{
    tell_place(flying->code, flying->unit);
}

static void prepare_parked(PyCodeObject *code, uint32_t unit)
{
    handlers_prepare(code);
    tell_place(code, unit);
}

static void tell_frames_under_way(bool goes_on)
{
    visit_frames(tell_frame);
    greenlets_visit_parked_frames(goes_on ? prepare_parked : tell_place);
}

static void restore_tracer(const flying_frame *flying)
{
    opcode_events_restore(flying->code);
}

static void inherit_frames(void)
{
    visit_frames(inherit_frame);
    code_entry *entry = NULL;
    for (size_t position = 0; (entry = catalog_next(&position));) {
        if (entry->blocks && entry->blocks->fresh) {
            entry->blocks->fresh = false;
            handlers_update_events(entry);
        }
    }
}

static void drop_unwanted_tallies(void)
{
    code_entry *entry = NULL;
    for (size_t position = 0; (entry = catalog_next(&position));) {
        entry->ready = false;
        if (!entry->blocks ||
            (mode == BP_COUNTS_BLOCKS && bp_function_counts(entry->function) == BP_COUNTS_BLOCKS))
            continue;
        if (entry->blocks->events)
            monitoring_set_local(entry->code, 0);
        tally_destroy(entry->blocks);
        entry->blocks = NULL;
    }
}

static void doubt_all(void)
{
    code_entry *entry = NULL;
    for (size_t position = 0; (entry = catalog_next(&position));)
        bp_function_mark_approximate(entry->function);
}

static void release_monitoring(void)
{
    monitoring_set_global(0);
    catalog_visit_live(fusion_restore_idle);
    monitoring_close();
}

void counting_switch(const bp_probes *probes)
{
    bool is_on = probes->counts != BP_COUNTS_NONE || probes->covering;
    if (!is_on && mode == BP_COUNTS_NONE && !is_covering)
        return;
    /* Audit hooks run here and can give the GIL away, so this comes before any bookkeeping. */
    bool opened = is_on && monitoring_open(event_handlers);
    bool saw_blocks = mode == BP_COUNTS_BLOCKS;
    mode = probes->counts;
    is_covering = probes->covering > 0;
    handlers_count_calls = mode != BP_COUNTS_NONE;
    bool sees_blocks = mode == BP_COUNTS_BLOCKS || is_covering;
    jumps_watch(mode == BP_COUNTS_BLOCKS);
    drop_unwanted_tallies();
    wanted_forget();
    int events = global_events[mode] | (is_covering ? covering_global_events() : 0);
    bool is_heard = opened && monitoring_set_global(events);
    covering_switch(is_covering, handlers_count_calls);
    if (handlers_count_calls)
        catalog_enter_all();
    if (is_covering)
        catalog_describe_imported();
    if (!is_on)
        release_monitoring();
    else if (!is_heard)
        doubt_all();
    else if (mode == BP_COUNTS_BLOCKS)
        inherit_frames();
    visit_frames(restore_tracer);
    if (saw_blocks || sees_blocks)
        tell_frames_under_way(opened);
}

bool counting_can_pass_on(void)
{
    cover_publish_all();
    return is_covering && mode == BP_COUNTS_NONE;
}

bool counting_finish(void)
{
    if (mode != BP_COUNTS_NONE || !is_covering)
        return false;
    /* The probes that are left fire once at most, which is cheaper than taking them out. */
    is_covering = false;
    covering_stop_looking();
    monitoring_set_global(0);
    monitoring_close();
    return true;
}

static void note_frame(const flying_frame *flying)
{
    code_entry *entry = catalog_find(flying->code);
    if (!entry || !entry->blocks)
        return;
    entry->blocks->put_off |= flying->unclear;
    tally_note_frame(entry->blocks, flying->frame, flying->unit);
}

static void doubt_if_unwinding(const flying_frame *flying)
{
    code_entry *entry = catalog_find(flying->code);
    if (entry && entry->blocks &&
        unwinding_is_possible(flying->frame, &entry->blocks->graph.code, flying->unit))
        bp_function_mark_approximate(entry->function);
}

void counting_refresh(bool boundary)
{
    cover_publish_all();
    if (mode == BP_COUNTS_NONE)
        return;
    bool hidden = greenlets_are_in_use();
    visit_frames(note_frame);
    if (boundary) {
        visit_frames(doubt_if_unwinding);
        unwinding_forget();
    }
    code_entry *entry = NULL;
    for (size_t position = 0; (entry = catalog_next(&position));) {
        catalog_publish(entry, boundary);
        if (entry->blocks && hidden)
            tally_doubt(entry->blocks);
        if (entry->blocks)
            handlers_update_events(entry);
    }
}
