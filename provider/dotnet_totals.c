/* Sends a session's final counts in the events that .NET itself sends. */
#include "provider/dotnet_state.h"
#include "schema/dotnet_pgo_companions.h"
#include "schema/event_sources.h"

#define INSTANCE_ID_SHIFT 40

enum { WORK_PER_EVENT = 800, WORK_PER_BLOCK = 30 };

static const bp_writer_type assembly_event = {BP_SOURCE_RUNTIME,
                                              BP_PGO_EVENT_ASSEMBLY_LOAD,
                                              NULL,
                                              BP_KEYWORD_LOADER,
                                              1,
                                              .level = BP_LEVEL_INFORMATION};
static const bp_writer_type types_event = {BP_SOURCE_RUNTIME,
                                           BP_PGO_EVENT_TYPES,
                                           NULL,
                                           BP_PGO_KEYWORD_TYPES,
                                           0,
                                           .level = BP_LEVEL_INFORMATION};
static const bp_writer_type details_event = {BP_SOURCE_RUNTIME,
                                             BP_PGO_EVENT_METHOD_DETAILS,
                                             NULL,
                                             BP_PGO_KEYWORD_METHOD_DETAILS,
                                             0,
                                             .level = BP_LEVEL_INFORMATION};
static const bp_writer_type jitting_event = {
    BP_SOURCE_RUNTIME,        BP_PGO_EVENT_JITTING_STARTED, NULL, BP_KEYWORD_JIT, 1,
    .level = BP_LEVEL_VERBOSE};
static const bp_writer_type counts_event = {BP_SOURCE_RUNTIME,
                                            BP_PGO_EVENT_COUNTS,
                                            NULL,
                                            BP_PGO_KEYWORD_COUNTS,
                                            0,
                                            .level = BP_LEVEL_INFORMATION};

static void send_payload(bp_session *session, const bp_writer_type *type)
{
    bp_writer_put_payload(&session->writer, type, session->writer.own_thread,
                          bp_now_ns(session->provider));
    session->provider->work_left -= WORK_PER_EVENT;
}

static void announce_module(bp_session *session, const bp_dotnet_module *module)
{
    bp_dotnet_session *sent = session->extension_state;
    if (!bp_dotnet_mark(session, &sent->announced_modules, module->id))
        return;
    bp_pgo_assembly_load_encode(bp_writer_begin_payload(&session->writer), module->id,
                                module->name);
    send_payload(session, &assembly_event);
    bp_write_module(&session->writer, bp_now_ns(session->provider), BP_WRITER_AT_LOAD,
                    &(bp_writer_module){module->id, module->path, module->debug_id});
}

static bp_cursor over_ids(const uint64_t *ids, size_t count)
{
    return bp_cursor_over(ids, count * sizeof *ids);
}

static void announce_types(bp_session *session, const uint64_t *ids, size_t count)
{
    const bp_dotnet_state *state = session->provider->extension_state;
    bp_dotnet_session *sent = session->extension_state;
    for (size_t i = 0; i < count; i++) {
        const bp_dotnet_type *type = state->types.items[ids[i] - 1];
        if (!bp_dotnet_mark(session, &sent->announced_types, type->id))
            continue;
        announce_types(session, type->arguments, type->argument_count);
        announce_module(session, type->module);
        bp_pgo_type announced = {type->id, type->module->id, type->token,
                                 (uint8_t)type->element_type,
                                 over_ids(type->arguments, type->argument_count)};
        bp_pgo_type_encode(bp_writer_begin_payload(&session->writer), &announced, type->name);
        send_payload(session, &types_event);
    }
}

static void announce_instance(bp_session *session, const bp_pgo_method *method, uint32_t code_size,
                              const bp_dotnet_instance *instance)
{
    announce_types(session, &instance->owner, 1);
    announce_types(session, instance->arguments, instance->argument_count);
    bp_pgo_method_details details = {method->method_id, instance->owner, method->token,
                                     method->module_id,
                                     over_ids(instance->arguments, instance->argument_count)};
    bp_pgo_method_details_encode(bp_writer_begin_payload(&session->writer), &details);
    send_payload(session, &details_event);
    bp_pgo_jitting_started_encode(bp_writer_begin_payload(&session->writer), method, code_size);
    send_payload(session, &jitting_event);
}

static void write_counts(bp_session *session, const bp_pgo_method *method,
                         const bp_function *function, const uint64_t *counts)
{
    bool wide = false;
    for (uint32_t i = 0; i < function->block_count; i++)
        wide |= counts[i] > INT32_MAX;
    bp_buffer data = {.allocator = session->provider->allocator};
    bp_pgo_history history = {0};
    for (uint32_t i = 0; i < function->block_count; i++) {
        bp_pgo_count count = {.offset = function->tables[i], .count = counts[i]};
        bp_pgo_count_write(&data, &history, &count, wide);
    }
    bp_pgo_counts_end(&data, &history);
    if (data.failed)
        bp_session_lack_memory(session);
    bool more = !data.failed;
    for (uint32_t index = 0; more; index++) {
        more = bp_pgo_chunk_encode(bp_writer_begin_payload(&session->writer), method, &data, index);
        send_payload(session, &counts_event);
    }
    session->provider->work_left -= (int64_t)function->block_count * WORK_PER_BLOCK;
    bp_buffer_fini(&data);
}

static bool has_run(const bp_function *function, const uint64_t *totals)
{
    for (uint32_t i = 0; i <= function->block_count; i++) {
        if (totals[i] > 0)
            return true;
    }
    return false;
}

/* Instantiations share their counters, so only the first gets them: readers add them up. Where only
 * calls were counted the methods are listed without counts, since to .NET's compilers a block
 * without a record never ran. */
void bp_dotnet_write_totals(bp_session *session, const bp_function *function,
                            const uint64_t *totals)
{
    const bp_dotnet_state *state = session->provider->extension_state;
    const bp_dotnet_method *described =
        state ? bp_map_find_pointer(&state->methods, function->id) : NULL;
    if (!described || !has_run(function, totals) || !bp_dotnet_session_of(session))
        return;
    announce_module(session, bp_map_find_pointer(&state->modules, function->module->id));
    bp_pgo_method method = {function->id,           function->module->id, function->token,
                            described->owner->name, described->name,      described->signature};
    const bp_dotnet_instance plain = {.owner = described->owner->id};
    const bp_dotnet_instance *instance =
        described->last_instance ? described->last_instance : &plain;
    for (; instance; instance = instance->previous) {
        announce_instance(session, &method, function->code_size, instance);
        if (method.method_id == function->id &&
            bp_request_counts(&session->request, function) == BP_COUNTS_BLOCKS)
            write_counts(session, &method, function, totals + 1);
        method.method_id += UINT64_C(1) << INSTANCE_ID_SHIFT;
    }
}
