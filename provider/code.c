/* The public calls on modules and functions. */
#include <errno.h>

#include "provider/demand.h"
#include "provider/pump.h"
#include "provider/session.h"
#include "provider/snapshot.h"

enum {
    KNOWN_FUNCTION_FLAGS = BP_FUNCTION_NATIVE | BP_FUNCTION_APPROXIMATE | BP_FUNCTION_UNCOUNTED,
    KNOWN_INLINE_FLAGS = BP_INLINE_BY_SITE | BP_INLINE_SKIP_SINGLE_BLOCK,
};

int bp_module_register(bp_vm *vm, const bp_module_info *info, bp_module **module)
{
    bp_module_info given;
    if (!vm || !module || !bp_read_options(&given, sizeof given, info) || !given.path)
        return -EINVAL;
    bp_provider *provider = vm->provider;
    bp_lock_acquire(provider->lock);
    bp_module *added =
        bp_registry_add_module(&provider->registry, provider, vm, &vm->modules, &given);
    bp_lock_release(provider->lock);
    if (added)
        *module = added;
    return added ? 0 : -ENOMEM;
}

void bp_module_release(bp_module *module)
{
    if (!module)
        return;
    bp_provider *provider = module->provider;
    bp_lock_acquire(provider->lock);
    bp_registry_release_module(&provider->registry, module);
    bp_lock_release(provider->lock);
}

static bool are_edges_valid(const bp_function_info *info)
{
    if (info->edge_count && !info->edges)
        return false;
    for (size_t index = 0; index < info->edge_count; index++) {
        const bp_edge *edge = &info->edges[index];
        if (edge->from >= info->code_size || edge->to >= info->code_size ||
            edge->kind > BP_EDGE_WAYPOINT || (index > 0 && edge->from < edge[-1].from))
            return false;
    }
    return true;
}

static bool is_valid(const bp_function_info *info)
{
    if (!info->name || (info->flags & ~KNOWN_FUNCTION_FLAGS) ||
        (info->block_count && !info->blocks) || (info->line_count && !info->lines))
        return false;
    for (size_t index = 0; index < info->block_count; index++)
        if (info->blocks[index].offset >= info->code_size ||
            info->blocks[index].kind > BP_BLOCK_LOOP_HEAD ||
            (index > 0 && info->blocks[index].offset <= info->blocks[index - 1].offset))
            return false;
    for (size_t index = 1; index < info->line_count; index++)
        if (info->lines[index].offset < info->lines[index - 1].offset)
            return false;
    return are_edges_valid(info);
}

int bp_function_register(bp_module *module, const bp_function_info *info, bp_function **function)
{
    bp_function_info given;
    if (!module || !function || !bp_read_options(&given, sizeof given, info))
        return -EINVAL;
    if (given.block_count > BP_MAX_BLOCKS || given.line_count > BP_MAX_BLOCKS ||
        given.edge_count > BP_MAX_BLOCKS)
        return -E2BIG;
    if (!is_valid(&given))
        return -EINVAL;
    bp_provider *provider = module->provider;
    bp_lock_acquire(provider->lock);
    bp_function *added = bp_registry_add_function(&provider->registry, module, &given);
    bp_lock_release(provider->lock);
    if (added)
        *function = added;
    return added ? 0 : -ENOMEM;
}

static size_t inline_depth(const bp_function *function)
{
    size_t depth = 0;
    while ((function = function->inlined_into))
        depth++;
    return depth;
}

int bp_function_inline(bp_function *inlinee, bp_function *caller, uint32_t offset, uint32_t flags,
                       bp_function **copy)
{
    if (!inlinee || !caller || !copy || (flags & ~KNOWN_INLINE_FLAGS) || inlinee->inlined_into ||
        offset >= caller->code_size || inlinee->module->owner != caller->module->owner)
        return -EINVAL;
    if ((flags & BP_INLINE_SKIP_SINGLE_BLOCK) && inlinee->block_count <= 1) {
        bp_function_mark_approximate(inlinee); /* its calls from this site go uncounted */
        *copy = NULL;
        return 0;
    }
    bp_provider *provider = inlinee->module->provider;
    bp_function *added = inlinee;
    bp_lock_acquire(provider->lock);
    if ((flags & BP_INLINE_BY_SITE) && inline_depth(caller) < BP_MAX_INLINE_DEPTH)
        added = bp_registry_add_copy(&provider->registry, inlinee, caller, offset);
    else
        inlinee->registrations++;
    bp_lock_release(provider->lock);
    if (added)
        *copy = added;
    return added ? 0 : -ENOMEM;
}

void bp_function_release(bp_function *function)
{
    if (!function)
        return;
    if (function->open_calls > 0 && !function->is_release_put_off) {
        function->is_release_put_off = true;
        return;
    }
    bp_provider *provider = function->module->provider;
    const bp_registry *registry = &provider->registry;
    int saved_errno = errno;
    bp_lock_acquire(provider->lock);
    bool was_calm = registry->released_bytes <= BP_HURRIED_RETAINED_BYTES;
    bp_registry_release_function(&provider->registry, function);
    if (provider->session_count == 0)
        bp_pump_free_unused(provider, BP_SLICE_WORK);
    else if (was_calm && registry->released_bytes > BP_HURRIED_RETAINED_BYTES)
        bp_wake_pump(provider);
    bool must_help = registry->released_bytes > 2 * BP_HURRIED_RETAINED_BYTES;
    bp_lock_release(provider->lock);
    /* A program that unloads faster than the pump follows pays for that itself. */
    if (must_help)
        bp_pump_try_turn(provider);
    errno = saved_errno;
}

uint64_t *bp_function_counters(bp_function *function)
{
    return &function->page->counters[function->slot];
}

bp_counts bp_function_counts(const bp_function *function)
{
    bp_provider *provider = function->module->provider;
    bp_counts most = BP_COUNTS_NONE;
    bp_lock_acquire(provider->lock);
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (bp_session_needs_probes(session) && session->request.counts > most &&
            !session->request.covered &&
            bp_request_counts(&session->request, function) != BP_COUNTS_NONE)
            most = session->request.counts;
    bp_lock_release(provider->lock);
    return most;
}

bool bp_vm_may_count(bp_vm *vm, const char *path)
{
    bool may = false;
    bp_lock_acquire(vm->provider->lock);
    for (const bp_session *session = NULL; (session = bp_next_session(vm->provider, session));)
        may |= bp_session_needs_probes(session) && bp_request_may_count(&session->request, path);
    bp_lock_release(vm->provider->lock);
    return may;
}

bool bp_function_is_covered(const bp_function *function)
{
    bp_provider *provider = function->module->provider;
    bool is_covered = false;
    bp_lock_acquire(provider->lock);
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        is_covered |= bp_session_needs_probes(session) && session->request.covered &&
                      bp_request_counts(&session->request, function) != BP_COUNTS_NONE;
    bp_lock_release(provider->lock);
    return is_covered;
}

static void mark_approximate(bp_function *function)
{
    if (!(function->flags & BP_FUNCTION_APPROXIMATE))
        function->page->revision++;
    function->flags |= BP_FUNCTION_APPROXIMATE;
}

static void note_place(bp_session *session, bp_place_kind kind, bp_function *function,
                       uint32_t offset)
{
    if (bp_session_can_write(session) && !session->scan.is_last && session->request.records &&
        bp_request_counts(&session->request, function) == BP_COUNTS_BLOCKS &&
        !bp_snapshot_note_place(session, kind, function, offset))
        mark_approximate(function);
}

static bool is_answering(const bp_vm *vm, uint64_t question)
{
    return vm && vm->is_answering && question > vm->answered && question <= vm->answering;
}

/* Under the lock. */
static void tell_sessions(bp_place_kind kind, bp_function *function, uint32_t offset)
{
    for (bp_session *session = NULL;
         (session = bp_next_session(function->module->provider, session));)
        if (session->scan.has_baseline &&
            !is_answering(function->module->owner, session->start_question))
            note_place(session, kind, function, offset);
}

void bp_function_left_early(bp_function *function, uint32_t offset)
{
    bp_lock_acquire(function->module->provider->lock);
    const bp_vm *vm = function->module->owner;
    bool is_no_error = vm && vm->is_answering && vm->options.tell_frames;
    tell_sessions(is_no_error ? BP_PLACE_UNFINISHED : BP_PLACE_EARLY_EXIT, function, offset);
    bp_lock_release(function->module->provider->lock);
}

void bp_function_resumed(bp_function *function, uint32_t offset)
{
    bp_provider *provider = function->module->provider;
    bp_lock_acquire(provider->lock);
    const bp_vm *vm = function->module->owner;
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if ((session->scan.has_baseline || is_answering(vm, session->start_question)) &&
            !is_answering(vm, session->stop.question))
            note_place(session, BP_PLACE_LATE_ENTRY, function, offset);
    bp_lock_release(provider->lock);
}

static void note_frame_at_label(bp_vm *vm, bp_function *function, uint32_t offset)
{
    bp_frame_place *place = bp_array_push(&vm->frames_at_label);
    if (!place) {
        mark_approximate(function);
        return;
    }
    *place = (bp_frame_place){function, offset};
    tell_sessions(BP_PLACE_UNFINISHED, function, offset);
}

static void note_silent_frame(bp_vm *vm, bp_function *function, uint32_t offset)
{
    if (!bp_session_has_stopped(vm->asks_for_frames))
        return; /* one that starts hears of the frame when the VM answers */
    vm->told_question = vm->asks_for_frames->stop.question;
    note_place(vm->asks_for_frames, BP_PLACE_UNFINISHED, function, offset);
}

static void note_frame(const bp_vm *vm, bp_function *function, uint32_t offset)
{
    for (bp_session *session = NULL; (session = bp_next_session(vm->provider, session));) {
        bool starts = is_answering(vm, session->start_question);
        bool has_stopped = session->stop.question &&
                           session->stop.question <= bp_later(vm->answered, vm->told_question);
        bool ends = !has_stopped && (vm->is_polling ? is_answering(vm, session->stop.question)
                                                    : session->scan.has_baseline);
        if (starts)
            note_place(session, BP_PLACE_LATE_ENTRY, function, offset);
        /* To a covering session, the two together say only that the frame was there. */
        if (session->request.covered ? starts : ends)
            note_place(session, BP_PLACE_UNFINISHED, function, offset);
    }
}

void bp_function_under_way(bp_function *function, uint32_t offset)
{
    bp_provider *provider = function->module->provider;
    bp_lock_acquire(provider->lock);
    bp_vm *vm = function->module->owner;
    if (vm && vm->is_changing_label)
        note_frame_at_label(vm, function, offset);
    else if (vm && vm->asks_for_frames && !vm->is_answering)
        note_silent_frame(vm, function, offset);
    else if (vm)
        note_frame(vm, function, offset);
    bp_lock_release(provider->lock);
}

void bp_function_mark_approximate(bp_function *function)
{
    bp_provider *provider = function->module->provider;
    bp_lock_acquire(provider->lock);
    mark_approximate(function);
    bp_lock_release(provider->lock);
}
