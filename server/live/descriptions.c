#include "server/live/descriptions.h"

enum { FULL_RECORD_BYTES = 16 << 10, LEAST_GONE_TO_SWEEP = 1024 };

/* What an item is about. A record and a standard event have the same id for the same thing. */
typedef enum {
    ABOUT_PROCESS,
    ABOUT_INFO,
    ABOUT_MODULE,
    ABOUT_FUNCTION,
    ABOUT_THREAD,
    ABOUT_TASK,
    SUBJECT_KINDS
} about;

/* Followed by its bytes. */
typedef struct {
    uint64_t subject;
    const bp_writer_type *type; /* NULL if the bytes are a packed record */
    size_t size;
} item;

static uint64_t subject_of(about kind, uint64_t id)
{
    return id * SUBJECT_KINDS + kind;
}

/* Steps over the next item, and gives its bytes. */
static const uint8_t *next_item(bp_cursor *items, item *head)
{
    memcpy(head, bp_cursor_take(items, sizeof *head), sizeof *head);
    return bp_cursor_take(items, head->size);
}

static void sweep(live_descriptions *list)
{
    uint8_t *start = list->items.bytes;
    bp_cursor rest = bp_cursor_over(start, list->items.size);
    list->items.size = list->count = 0;
    while (rest.left > 0) {
        const uint8_t *place = rest.next;
        item head;
        next_item(&rest, &head);
        const uint64_t *gone_at = bp_map_find(&list->gone, head.subject);
        if (gone_at && (uint64_t)(place - start) < *gone_at)
            continue;
        memmove(start + list->items.size, place, sizeof head + head.size);
        list->items.size += sizeof head + head.size;
        list->count++;
    }
    bp_map_fini(&list->gone);
}

static void forget(live_descriptions *list, about kind, const uint64_t *ids, size_t count)
{
    for (size_t index = 0; index < count; index++)
        *bp_map_insert(&list->gone, subject_of(kind, ids[index])) = list->items.size;
    if (list->gone.count > LEAST_GONE_TO_SWEEP + list->count / 4)
        sweep(list);
}

static void keep_event(live_descriptions *list, uint64_t subject, const bp_event *event,
                       const bp_writer_type *type)
{
    bp_cursor payload = event->raw->payload;
    bp_buffer_put(&list->items, &(item){subject, type, payload.left}, sizeof(item));
    bp_buffer_put(&list->items, payload.next, payload.left);
    list->count++;
}

/* `part` has only the members that are to be kept. */
static void keep_part(live_descriptions *list, about kind, uint64_t id, Bp__Record part)
{
    part.base = ((Bp__Record)BP__RECORD__INIT).base;
    item head = {subject_of(kind, id), NULL, bp__record__get_packed_size(&part)};
    bp_buffer_put(&list->items, &head, sizeof head);
    bp_record_pack(&list->items, &part);
    list->count++;
}

static void keep_qualities(live_descriptions *list, const Bp__Snapshot *snapshot)
{
    for (size_t index = 0; index < snapshot->n_instances; index++) {
        Bp__Snapshot part = BP__SNAPSHOT__INIT;
        part.n_instances = 1;
        part.instances = &snapshot->instances[index];
        keep_part(list, ABOUT_FUNCTION, part.instances[0]->function,
                  (Bp__Record){.snapshot = &part});
    }
    for (size_t index = 0; index < snapshot->n_approximate_functions; index++) {
        Bp__Snapshot part = BP__SNAPSHOT__INIT;
        part.n_approximate_functions = 1;
        part.approximate_functions = &snapshot->approximate_functions[index];
        keep_part(list, ABOUT_FUNCTION, part.approximate_functions[0],
                  (Bp__Record){.snapshot = &part});
    }
}

static void add_record(live_descriptions *list, const Bp__Record *record)
{
    if (record->session)
        keep_part(list, ABOUT_PROCESS, 0, (Bp__Record){.session = record->session});
    for (size_t index = 0; index < record->n_modules; index++)
        keep_part(list, ABOUT_MODULE, record->modules[index]->id,
                  (Bp__Record){.n_modules = 1, .modules = &record->modules[index]});
    if (record->n_types > 0)
        keep_part(list, ABOUT_PROCESS, 0,
                  (Bp__Record){.n_types = record->n_types, .types = record->types});
    for (size_t index = 0; index < record->n_functions; index++)
        keep_part(list, ABOUT_FUNCTION, record->functions[index]->id,
                  (Bp__Record){.n_functions = 1, .functions = &record->functions[index]});
    for (size_t index = 0; index < record->n_threads; index++)
        keep_part(list, ABOUT_THREAD, record->threads[index]->id,
                  (Bp__Record){.n_threads = 1, .threads = &record->threads[index]});
    if (record->snapshot)
        keep_qualities(list, record->snapshot);
    for (size_t index = 0; index < record->n_tasks; index++)
        keep_part(list, ABOUT_TASK, record->tasks[index]->id,
                  (Bp__Record){.n_tasks = 1, .tasks = &record->tasks[index]});
    forget(list, ABOUT_FUNCTION, record->gone_functions, record->n_gone_functions);
    forget(list, ABOUT_MODULE, record->gone_modules, record->n_gone_modules);
    forget(list, ABOUT_THREAD, record->gone_threads, record->n_gone_threads);
    forget(list, ABOUT_TASK, record->gone_tasks, record->n_gone_tasks);
}

void live_descriptions_add(live_descriptions *list, const bp_event *event,
                           const bp_writer_type *type)
{
    switch (event->rundown ? BP_DECODED_OTHER : event->kind) {
    case BP_DECODED_RECORD:
        add_record(list, event->record);
        break;
    case BP_DECODED_METHOD:
        keep_event(list, subject_of(ABOUT_FUNCTION, event->method.id), event, type);
        break;
    case BP_DECODED_IL_MAP:
        keep_event(list, subject_of(ABOUT_FUNCTION, event->il_map.method_id), event, type);
        break;
    case BP_DECODED_METHOD_UNLOAD:
        forget(list, ABOUT_FUNCTION, &event->method.id, 1);
        break;
    case BP_DECODED_MODULE:
        keep_event(list, subject_of(ABOUT_MODULE, event->module.id), event, type);
        break;
    case BP_DECODED_PROCESS_INFO:
        list->info_thread = event->raw->thread;
        keep_event(list, subject_of(ABOUT_INFO, 0), event, type);
        break;
    case BP_DECODED_PGO_TYPES:
    case BP_DECODED_PGO_METHOD_DETAILS:
        keep_event(list, subject_of(ABOUT_PROCESS, 0), event, type);
        break;
    default:
        break;
    }
}

/* Records that are packed one after another read as one, and so share an event. */
void live_descriptions_write(live_descriptions *list, bp_writer *writer, uint64_t info_thread,
                             uint64_t ticks)
{
    sweep(list);
    bp_buffer records = {0};
    for (bp_cursor rest = bp_cursor_over(list->items.bytes, list->items.size); rest.left > 0;) {
        item head;
        const uint8_t *bytes = next_item(&rest, &head);
        if (!head.type)
            bp_buffer_put(&records, bytes, head.size);
        if (head.type || rest.left == 0 || records.size >= FULL_RECORD_BYTES) {
            bp_write_packed_record(writer, ticks, &records);
            bp_buffer_clear(&records);
        }
        uint64_t thread =
            head.subject == subject_of(ABOUT_INFO, 0) ? info_thread : writer->own_thread;
        if (head.type)
            bp_writer_put(writer, &(bp_writer_event){head.type, thread, ticks, .payload = bytes,
                                                     .payload_size = head.size});
    }
    bp_buffer_fini(&records);
}

void live_descriptions_fini(live_descriptions *list)
{
    bp_buffer_fini(&list->items);
    bp_map_fini(&list->gone);
}
