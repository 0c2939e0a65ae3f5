/* Collects .NET's instrumentation events, and the companions that identify generic instances. */
#include "schema/dotnet_pgo_companions.h"
#include "server/profile/builder_state.h"

#define COST_PER_DATA_BYTE 24 /* a record takes a byte or more, and becomes a profile_block */

void instrumentation_forget_counts(instrumentation_data *data)
{
    for (size_t index = 0; index < data->counts.count; index++) {
        bp_buffer_fini(&data->counts.items[index].data);
        data->counts.items[index].whole = false;
        data->counts.items[index].next_chunk = PROFILE_NONE;
    }
}

void instrumentation_fini(instrumentation_data *data)
{
    instrumentation_forget_counts(data);
    bp_array_fini(&data->counts);
    for (size_t index = 0; index < data->types.count; index++) {
        bp_free(NULL, data->types.items[index].name);
        bp_buffer_fini(&data->types.items[index].argument_ids);
    }
    bp_array_fini(&data->types);
    bp_intern_fini(&data->details);
}

/* The counts are cumulative, so a method that is sent again replaces itself. */
static method_counts *begin_counts(profile_builder *builder, const bp_pgo_chunk *chunk)
{
    traced_process *process = builder_process(builder);
    instrumentation_data *data = &builder->instrumentation;
    uint32_t module = methods_module(builder, &process->modules, chunk->module_id);
    uint32_t method = methods_name(builder, module,
                                   &(bp_decoded_method){.token = chunk->token,
                                                        .type_name = chunk->type_name,
                                                        .name = chunk->name,
                                                        .signature = chunk->signature});
    uint32_t index = index_for_id(&process->chunks, chunk->method_id);
    if (index == PROFILE_NONE || data->counts.items[index].method != method) {
        index = (uint32_t)data->counts.count;
        bp_array_push(&data->counts);
        *bp_map_insert(&process->chunks, chunk->method_id) = index;
        builder->spent += sizeof(method_counts) + 2 * sizeof(bp_map_entry);
    }
    method_counts *counts = &data->counts.items[index];
    bp_buffer_fini(&counts->data);
    *counts = (method_counts){.method = method};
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

int instrumentation_on_counts(profile_builder *builder, const bp_reader_event *event)
{
    bp_pgo_chunk chunk;
    if (bp_pgo_chunk_decode(event->payload.next, event->payload.left, &chunk) < 0)
        return builder_damaged(builder, "an instrumentation event is too short");
    uint32_t index = index_for_id(&builder_process(builder)->chunks, chunk.method_id);
    method_counts *counts = chunk.index == 0        ? begin_counts(builder, &chunk)
                            : index != PROFILE_NONE ? &builder->instrumentation.counts.items[index]
                                                    : NULL;
    if (!counts || counts->whole || counts->next_chunk != chunk.index)
        return 0; /* a chunk was lost, so the method stays unmeasured */
    builder->spent += (uint64_t)chunk.data.left * COST_PER_DATA_BYTE;
    if (builder_allowance(builder) == 0)
        return builder_refuse_cost(builder);
    bp_buffer_put(&counts->data, chunk.data.next, chunk.data.left);
    counts->next_chunk++;
    if (chunk.last && !is_readable(&counts->data))
        return builder_damaged(builder, "a method's instrumentation data is malformed");
    counts->whole = chunk.last;
    return 0;
}

static void keep_type(profile_builder *builder, const bp_pgo_type *type, const bp_buffer *name)
{
    traced_process *process = builder_process(builder);
    if (bp_map_find(&process->types, type->id))
        return;
    *bp_map_insert(&process->types, type->id) = builder->instrumentation.types.count;
    named_type *kept = bp_array_push(&builder->instrumentation.types);
    *kept = (named_type){.process = builder->process,
                         .module = type->module_id
                                       ? methods_module(builder, &process->modules, type->module_id)
                                       : PROFILE_NONE,
                         .token = type->token,
                         .element_type = type->element_type,
                         .name = catalog_text(name->bytes, name->size)};
    bp_buffer_put(&kept->argument_ids, type->arguments.next, type->arguments.left);
    builder->spent += 3 * (sizeof *kept + name->size + type->arguments.left);
}

int instrumentation_on_types(profile_builder *builder, const bp_reader_event *event)
{
    bp_cursor payload = event->payload;
    bp_buffer *name = &builder->names.scratch;
    for (uint32_t count = bp_pgo_types_begin(&payload); count > 0; count--) {
        bp_pgo_type type;
        bp_buffer_clear(name);
        if (bp_pgo_type_read(&payload, &type, name) < 0)
            break; /* only instances need types, and other runtimes lay arrays out otherwise */
        keep_type(builder, &type, name);
    }
    return 0;
}

int instrumentation_on_details(profile_builder *builder, const bp_reader_event *event)
{
    bp_pgo_method_details details;
    if (bp_pgo_method_details_decode(event->payload.next, event->payload.left, &details) < 0)
        return builder_damaged(builder, "a method details event is too short");
    bp_buffer *key = &builder->names.scratch;
    bp_buffer_clear(key);
    bp_buffer_put(key, &(method_details){builder->process, details.token, details.owner_id},
                  sizeof(method_details));
    bp_buffer_put(key, details.arguments.next, details.arguments.left);
    bool added = false;
    bp_intern_add(&builder->instrumentation.details, key->bytes, key->size, &added);
    builder->spent += added ? 3 * key->size + sizeof(profile_instance) : 0;
    return 0;
}
