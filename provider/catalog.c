#include "provider/catalog.h"

#include <stdio.h>

#include "schema/function_record.h"

enum { FULL_RECORD_BYTES = 16 << 10, MODULE_DESCRIBED = 1, MODULE_NAMED = 2, MODULE_RUN_DOWN = 4 };
enum {
    WORK_PER_FUNCTION = 1500,
    WORK_PER_FRAME = 40,
    WORK_PER_TABLE_ENTRY = 40,
    WORK_PER_NEW_COUNTER = 8,
    WORK_PER_BYTE = 2
};

#define FIRST_METHOD_TOKEN 0x06000001U

/* ---- Shadows ---- */

static bp_shadow *add_shadow(bp_session *session, const bp_page *page)
{
    const bp_allocator *allocator = session->provider->allocator;
    size_t copies = session->request.counts == BP_COUNTS_NONE ? 0 : 1 + session->request.totals;
    bp_shadow *shadow =
        bp_allocate(allocator, sizeof *shadow + page->capacity * (copies * sizeof(uint64_t) + 1));
    if (!shadow || !bp_map_put_pointer(&session->told.shadows, page->id, shadow)) {
        bp_free(allocator, shadow);
        bp_session_lack_memory(session);
        return NULL;
    }
    uint64_t *values = (uint64_t *)(shadow + 1);
    shadow->reported = copies > 0 ? values : NULL;
    shadow->baseline = copies > 1 ? values + page->capacity : NULL;
    shadow->marks = (uint8_t *)(values + copies * page->capacity);
    shadow->first_counter = session->told.next_counter;
    session->told.next_counter += page->capacity;
    session->told.last_shadowed_page = page->id;
    session->provider->work_left -= (int64_t)(copies * page->capacity) * WORK_PER_NEW_COUNTER;
    return shadow;
}

bp_shadow *bp_catalog_shadow(bp_session *session, const bp_page *page)
{
    bp_shadow *shadow = bp_map_find_pointer(&session->told.shadows, page->id);
    if (shadow || session->request.counts == BP_COUNTS_NONE)
        return shadow ? shadow : add_shadow(session, page);
    /* Counter numbers must rise with the pages, so the earlier ones come first. */
    const bp_registry *registry = &session->provider->registry;
    size_t index = bp_registry_find_page(registry, session->told.last_shadowed_page + 1);
    do
        shadow = add_shadow(session, registry->pages.items[index]);
    while (shadow && registry->pages.items[index++] != page);
    return shadow;
}

void bp_catalog_forget_page(bp_provider *provider, const bp_page *page)
{
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));) {
        bp_free(provider->allocator, bp_map_find_pointer(&session->told.shadows, page->id));
        bp_map_remove(&session->told.shadows, page->id);
    }
}

void bp_catalog_forget_function(const bp_function *function)
{
    Bp__Record record = BP__RECORD__INIT;
    record.n_gone_functions = 1;
    record.gone_functions = (uint64_t[]){function->id};
    const bp_provider *provider = function->module->provider;
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));) {
        const bp_shadow *shadow = bp_map_find_pointer(&session->told.shadows, function->page->id);
        if (shadow && (shadow->marks[function->slot] & BP_MARK_DESCRIBED))
            bp_catalog_add_record(session, &record);
    }
}

void bp_catalog_forget_module(const bp_module *module)
{
    Bp__Record record = BP__RECORD__INIT;
    record.n_gone_modules = 1;
    record.gone_modules = (uint64_t[]){module->id};
    for (bp_session *session = NULL; (session = bp_next_session(module->provider, session));) {
        const uint64_t *marks = bp_map_find(&session->told.modules, module->id);
        if (marks && (*marks & MODULE_DESCRIBED))
            bp_catalog_add_record(session, &record);
        bp_map_remove(&session->told.modules, module->id);
    }
}

void bp_catalog_fini(bp_session *session)
{
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(&session->told.shadows, &position));)
        bp_free(session->provider->allocator, bp_map_entry_pointer(entry));
    bp_map_fini(&session->told.shadows);
    bp_map_fini(&session->told.modules);
    bp_buffer_fini(&session->told.records);
}

/* Sets a module's mark, and says whether it was new. */
static bool mark_module(bp_session *session, const bp_module *module, uint64_t mark)
{
    uint64_t *marks = bp_map_insert(&session->told.modules, module->id);
    if (!marks)
        bp_session_lack_memory(session);
    if (!marks || (*marks & mark))
        return false;
    *marks |= mark;
    return true;
}

/* ---- Blockpipe's records ---- */

bool bp_catalog_write_records_piece(bp_session *session)
{
    bp_buffer *records = &session->told.records;
    size_t before = session->told.records_written;
    session->writer.failed |= records->failed;
    if (before < records->size)
        session->told.records_written =
            bp_write_record_piece(&session->writer, bp_now_ns(session->provider), records, before);
    session->provider->work_left -=
        (int64_t)(session->told.records_written - before) * WORK_PER_BYTE;
    if (session->told.records_written < records->size)
        return false;
    session->told.records_written = 0;
    bp_buffer_clear(records);
    if (records->capacity > 4 * FULL_RECORD_BYTES)
        bp_buffer_fini(records);
    return true;
}

void bp_catalog_flush_records(bp_session *session)
{
    while (!bp_catalog_write_records_piece(session))
        continue;
}

static void flush_if_full(bp_session *session)
{
    if (session->told.records.size >= FULL_RECORD_BYTES && session->scan.state != BP_SCAN_WRITING)
        bp_catalog_flush_records(session);
}

void bp_catalog_add_record(bp_session *session, const Bp__Record *record)
{
    bp_record_pack(&session->told.records, record);
    flush_if_full(session);
}

static void describe_module(bp_session *session, const bp_module *module)
{
    Bp__Module described = BP__MODULE__INIT;
    described.id = module->id;
    described.path = module->path;
    described.name = module->name;
    described.source_hash = module->source_hash;
    if (module->debug_id)
        described.debug_id = (ProtobufCBinaryData){BP_DEBUG_ID_BYTES, module->debug_id};
    Bp__Record record = BP__RECORD__INIT;
    record.n_modules = 1;
    record.modules = (Bp__Module *[]){&described};
    bp_catalog_add_record(session, &record);
}

static void describe_function(bp_session *session, const bp_shadow *shadow,
                              const bp_function *function)
{
    uint32_t *tables = (uint32_t *)function->tables;
    Bp__Function described = BP__FUNCTION__INIT;
    described.id = function->id;
    described.module = function->module->id;
    described.name = function->name;
    described.line = function->line;
    described.position = function->position;
    described.code_hash = function->code_hash;
    described.address = bp_request_only_covers(&session->request) ? 0 : function->address;
    described.code_size = function->code_size;
    described.native = (function->flags & BP_FUNCTION_NATIVE) != 0;
    described.token = function->token;
    if (function->source_path)
        described.source_path = function->source_path;
    described.counts = (Bp__Counts)bp_request_counts(&session->request, function);
    if (described.counts != BP__COUNTS__COUNTS_NONE)
        described.first_counter = shadow->first_counter + function->slot;
    described.n_block_offsets = described.n_block_kinds = function->block_count;
    described.n_line_offsets = described.n_line_numbers = function->line_count;
    described.block_offsets = tables;
    described.block_kinds = described.block_offsets + function->block_count;
    described.line_offsets = described.block_kinds + function->block_count;
    described.line_numbers = described.line_offsets + function->line_count;
    described.flow = described.line_numbers + function->line_count;
    if (described.counts == BP__COUNTS__COUNTS_BLOCKS)
        described.n_flow = 3 * (size_t)function->edge_count;
    described.inlined_into = function->inlined_into ? function->inlined_into->id : 0;
    described.inlined_at = function->inlined_at;
    bp_function_record_pack(&session->told.records, &described);
    flush_if_full(session);
    session->provider->work_left -=
        WORK_PER_FUNCTION + (function->block_count + function->line_count + function->edge_count) *
                                WORK_PER_TABLE_ENTRY;
}

void bp_catalog_describe(bp_session *session, bp_shadow *shadow, const bp_function *function)
{
    if (!shadow || !session->request.records || (shadow->marks[function->slot] & BP_MARK_DESCRIBED))
        return;
    shadow->marks[function->slot] |= BP_MARK_DESCRIBED;
    const bp_function *caller = function->inlined_into;
    if (caller)
        bp_catalog_describe(session, bp_catalog_shadow(session, caller->page), caller);
    if (mark_module(session, function->module, MODULE_DESCRIBED))
        describe_module(session, function->module);
    if (!session->cut_reason)
        describe_function(session, shadow, function);
}

/* ---- The standard events ---- */

/* Tools display the last part of the path, so the path is of use only if that is the name. */
static const char *displayed_path(const bp_module *module)
{
    const char *slash = strrchr(module->path, '/');
    return slash && strcmp(slash + 1, module->name) == 0 ? module->path : module->name;
}

typedef struct {
    char name_space[BP_MAX_NAME_BYTES + 1];
    char name[BP_MAX_NAME_BYTES + 1];
    char signature[BP_MAX_NAME_BYTES + 1];
} method_name;

static void copy_part(char *part, const char *text, size_t size)
{
    size = size < BP_MAX_NAME_BYTES ? size : BP_MAX_NAME_BYTES;
    memcpy(part, text, size);
    part[size] = 0;
}

/* Tools always put a dot before the name, so the module's stem stands as the namespace. */
static void name_after_module(const bp_function *function, method_name *parts)
{
    const char *module = function->module->name;
    const char *dot = strrchr(module, '.');
    copy_part(parts->name_space, module,
              dot && dot > module ? (size_t)(dot - module) : strlen(module));
    copy_part(parts->name, function->name, strlen(function->name));
    copy_part(parts->signature, "()", 2);
    if (function->line)
        snprintf(parts->signature, sizeof parts->signature, "(line %u)", function->line);
}

/* From "Namespace.Type.Method(arguments)". A constructor's name begins with a dot itself. */
static void split_dotnet_name(const char *full, method_name *parts)
{
    size_t end = strcspn(full, "(");
    size_t start = end;
    while (start > 0 && full[start - 1] != '.')
        start--;
    start -= start > 1 && full[start - 2] == '.';
    copy_part(parts->name_space, full, start > 0 ? start - 1 : 0);
    copy_part(parts->name, full + start, end - start);
    copy_part(parts->signature, full + end, strlen(full + end));
}

static void name_function(bp_session *session, const bp_function *function, bp_writer_moment moment)
{
    const bp_module *module = function->module;
    uint64_t now_ns = bp_now_ns(session->provider);
    const char *path = function->token ? module->path : displayed_path(module);
    if (mark_module(session, module, moment == BP_WRITER_AT_LOAD ? MODULE_NAMED : MODULE_RUN_DOWN))
        bp_write_module(&session->writer, now_ns, moment,
                        &(bp_writer_module){module->id, path, module->debug_id});
    method_name parts;
    if (function->token)
        split_dotnet_name(function->name, &parts);
    else
        name_after_module(function, &parts);
    uint32_t invented_token = FIRST_METHOD_TOKEN + (uint32_t)(function->id % 0xFFFFFF);
    bp_write_method(&session->writer, now_ns, moment,
                    &(bp_writer_method){.id = function->id,
                                        .module = module->id,
                                        .address = function->address,
                                        .size = function->code_size,
                                        .token = function->token ? function->token : invented_token,
                                        .name_space = parts.name_space,
                                        .name = parts.name,
                                        .signature = parts.signature});
    session->provider->work_left -= WORK_PER_FUNCTION;
}

void bp_catalog_introduce(bp_session *session, const bp_function *function)
{
    bp_shadow *shadow = bp_catalog_shadow(session, function->page);
    if (!shadow || (shadow->marks[function->slot] & BP_MARK_NAMED))
        return;
    shadow->marks[function->slot] |= BP_MARK_NAMED;
    bp_catalog_describe(session, shadow, function);
    bp_catalog_flush_records(session);
    name_function(session, function, BP_WRITER_AT_LOAD);
}

void bp_catalog_run_down(bp_session *session, const bp_shadow *shadow, const bp_function *function)
{
    if (shadow->marks[function->slot] & BP_MARK_NAMED)
        name_function(session, function, BP_WRITER_AT_RUNDOWN);
}

/* ---- Threads and stacks ---- */

uint64_t *bp_catalog_introduce_thread(bp_session *session, const bp_track *track)
{
    uint64_t *entry = bp_map_insert(&session->samples.threads, track->options.thread_id);
    if (!entry)
        bp_session_lack_memory(session);
    if (!entry || (*entry & BP_THREAD_DESCRIBED) || !session->request.records)
        return entry;
    *entry |= BP_THREAD_DESCRIBED;
    Bp__Thread thread = BP__THREAD__INIT;
    thread.id = track->options.thread_id;
    thread.name = (char *)track->options.name;
    thread.vm = track->vm_id;
    Bp__Record record = BP__RECORD__INIT;
    record.n_threads = 1;
    record.threads = (Bp__Thread *[]){&thread};
    bp_catalog_add_record(session, &record);
    bp_catalog_flush_records(session);
    return entry;
}

uint32_t bp_catalog_write_stack(bp_session *session, const bp_stack_frame *frames, size_t count)
{
    uint64_t *addresses = session->provider->addresses;
    for (size_t index = 0; index < count; index++) {
        const bp_function *function = frames[index].function;
        bp_catalog_introduce(session, function);
        addresses[index] =
            function->address + bp_earlier(frames[index].offset, function->code_size - 1);
    }
    session->provider->work_left -= (int64_t)count * WORK_PER_FRAME;
    return bp_writer_stack(&session->writer, addresses, count);
}
