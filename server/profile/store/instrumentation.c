#include "server/profile/store/instrumentation.h"

#include "schema/dotnet_pgo_companions.h"
#include "server/profile/catalog.h"
#include "server/profile/store/allowance.h"

#define COST_PER_DATA_BYTE 24 /* a record takes a byte or more, and becomes a profile_block */

void instrumentation_fini(instrumentation_data *data)
{
    for (size_t index = 0; index < data->counts.count; index++)
        bp_buffer_fini(&data->counts.items[index].data);
    bp_array_fini(&data->counts);
    for (size_t index = 0; index < data->types.count; index++) {
        bp_free(NULL, data->types.items[index].name);
        bp_buffer_fini(&data->types.items[index].argument_ids);
    }
    bp_array_fini(&data->types);
    bp_intern_fini(&data->details);
}

/* The counts are cumulative, so a method that is sent again replaces itself. */
static method_counts *begin_counts(instrumentation_data *data, traced_process *process,
                                   const bp_pgo_chunk *chunk)
{
    uint32_t module = methods_module(data->names, &process->modules, chunk->module_id);
    uint32_t method = methods_name(data->names, module,
                                   &(bp_decoded_method){.token = chunk->token,
                                                        .type_name = chunk->type_name,
                                                        .name = chunk->name,
                                                        .signature = chunk->signature});
    uint32_t index = index_for_id(&process->chunks, chunk->method_id);
    if (index == PROFILE_NONE || data->counts.items[index].method != method) {
        index = (uint32_t)data->counts.count;
        bp_array_push(&data->counts);
        *bp_map_insert(&process->chunks, chunk->method_id) = index;
    }
    method_counts *counts = &data->counts.items[index];
    bp_buffer_fini(&counts->data);
    *counts = (method_counts){.method = method, .process = process->index};
    return counts;
}

static bool is_readable(const bp_buffer *data)
{
    bp_cursor rest = bp_cursor_over(data->bytes, data->size);
    bp_pgo_history history = {0};
    bp_pgo_count count;
    int status = 1;
    while (status > 0)
        status = bp_pgo_count_read(&rest, &history, &count);
    return status == 0;
}

const char *instrumentation_on_counts(instrumentation_data *data, traced_process *process,
                                      const bp_event *event)
{
    bp_pgo_chunk chunk;
    if (bp_pgo_chunk_decode(event->raw->payload.next, event->raw->payload.left, &chunk) < 0)
        return "an instrumentation event is too short";
    uint32_t index = index_for_id(&process->chunks, chunk.method_id);
    method_counts *counts = chunk.index == 0        ? begin_counts(data, process, &chunk)
                            : index != PROFILE_NONE ? &data->counts.items[index]
                                                    : NULL;
    if (!counts || counts->whole || counts->next_chunk != chunk.index)
        return NULL; /* a chunk was lost, so the method stays unmeasured */
    allowance_spend((uint64_t)chunk.data.left * COST_PER_DATA_BYTE);
    if (!allowance_covers(0))
        return NULL;
    bp_buffer_put(&counts->data, chunk.data.next, chunk.data.left);
    counts->next_chunk++;
    counts->time_ns = event->time_ns;
    if (chunk.last && !is_readable(&counts->data))
        return "a method's instrumentation data is malformed";
    counts->whole = chunk.last;
    return NULL;
}

static void keep_type(instrumentation_data *data, traced_process *process, const bp_pgo_type *type,
                      const bp_buffer *name)
{
    if (bp_map_find(&process->types, type->id))
        return;
    *bp_map_insert(&process->types, type->id) = data->types.count;
    named_type *kept = bp_array_push(&data->types);
    *kept = (named_type){
        .process = process->index,
        .module = type->module_id ? methods_module(data->names, &process->modules, type->module_id)
                                  : PROFILE_NONE,
        .token = type->token,
        .element_type = type->element_type,
        .name = catalog_text(name->bytes, name->size)};
    bp_buffer_put(&kept->argument_ids, type->arguments.next, type->arguments.left);
}

void instrumentation_on_types(instrumentation_data *data, traced_process *process,
                              bp_cursor payload)
{
    bp_buffer *name = &data->names->scratch;
    for (uint32_t count = bp_pgo_types_begin(&payload); count > 0; count--) {
        bp_pgo_type type;
        bp_buffer_clear(name);
        if (bp_pgo_type_read(&payload, &type, name) < 0)
            break; /* only instances need types, and other runtimes lay arrays out otherwise */
        keep_type(data, process, &type, name);
    }
}

const char *instrumentation_on_details(instrumentation_data *data, const traced_process *process,
                                       bp_cursor payload)
{
    bp_pgo_method_details details;
    if (bp_pgo_method_details_decode(payload.next, payload.left, &details) < 0)
        return "a method details event is too short";
    bp_buffer *key = &data->names->scratch;
    bp_buffer_clear(key);
    bp_buffer_put(key, &(method_details){process->index, details.token, details.owner_id},
                  sizeof(method_details));
    bp_buffer_put(key, details.arguments.next, details.arguments.left);
    bp_intern_add(&data->details, key->bytes, key->size, NULL);
    return NULL;
}
