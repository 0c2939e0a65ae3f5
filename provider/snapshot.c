#include "provider/snapshot.h"

#include "provider/catalog.h"
#include "provider/extension.h"

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define __SANITIZE_THREAD__ 1
#endif
#endif

enum { WORK_PER_PAGE = 100, WORK_PER_COMPARISON = 1, WORK_PER_SLOT = 8, WORK_PER_LOOK = 20 };

typedef bool (*page_visitor)(bp_session *session, const bp_page *page, bp_shadow *shadow);

/* A visitor gives false to see the same page again in the next slice. */
static bool visit_pages(bp_session *session, page_visitor visit)
{
    bp_provider *provider = session->provider;
    const bp_registry *registry = &provider->registry;
    for (size_t index = bp_registry_find_page(registry, session->scan.next_page);
         index < registry->pages.count; index++) {
        const bp_page *page = registry->pages.items[index];
        if (session->scan.state == BP_SCAN_RUNNING && page->id > session->scan.last_page)
            break;
        session->scan.next_page = page->id;
        if (provider->work_left <= 0)
            return false;
        provider->work_left -= WORK_PER_PAGE;
        bp_shadow *shadow = bp_catalog_shadow(session, page);
        if (!shadow || !visit(session, page, shadow))
            return false;
    }
    session->scan.next_page = 0;
    return true;
}

static bool visit_functions(bp_session *session, const bp_page *page, bp_shadow *shadow,
                            void (*visit)(bp_session *, bp_shadow *, const bp_function *))
{
    for (; shadow->next_function < page->functions.count; shadow->next_function++) {
        if (session->provider->work_left <= 0)
            return false;
        session->provider->work_left -= WORK_PER_LOOK;
        if (page->functions.items[shadow->next_function])
            visit(session, shadow, page->functions.items[shadow->next_function]);
    }
    shadow->next_function = 0;
    return true;
}

static uint64_t read_counter(const bp_page *page, uint32_t slot)
{
    return __atomic_load_n(&page->counters[slot], __ATOMIC_RELAXED);
}

static void gather_counters(const bp_session *session)
{
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(session->provider, vm));)
        if (vm->options.gather_counters && session->request.counts != BP_COUNTS_NONE)
            vm->options.gather_counters(vm->options.user);
}

/* ---- The baseline ---- */

static bool copy_page(bp_session *session, const bp_page *page, bp_shadow *shadow)
{
    for (uint32_t slot = 0; slot < page->used; slot++)
        shadow->reported[slot] = read_counter(page, slot);
    if (shadow->baseline)
        memcpy(shadow->baseline, shadow->reported, page->used * sizeof(uint64_t));
    session->provider->work_left -= page->used * WORK_PER_COMPARISON;
    return true;
}

bool bp_snapshot_take_baseline(bp_session *session)
{
    if (session->scan.next_page == 0)
        gather_counters(session);
    session->scan.has_baseline =
        session->request.counts == BP_COUNTS_NONE || visit_pages(session, copy_page);
    return session->scan.has_baseline;
}

/* ---- Places inside blocks ---- */

static void init_exits(bp_exit_table *tables, const bp_allocator *allocator)
{
    for (size_t kind = 0; kind < BP_PLACE_KINDS; kind++)
        tables[kind] = (bp_exit_table){.places.allocator = allocator, .exits.allocator = allocator};
}

static void fini_exits(bp_exit_table *tables)
{
    for (size_t kind = 0; kind < BP_PLACE_KINDS; kind++) {
        bp_intern_fini(&tables[kind].places);
        bp_array_fini(&tables[kind].exits);
    }
}

static bool claim_from_parent(bp_session *session, const bp_function *function)
{
    bp_shadow *shadow = bp_catalog_shadow(session, function->page);
    if (shadow) {
        shadow->marks[function->slot] |= BP_MARK_HAS_PLACE;
        shadow->revision = 0;
    }
    return shadow != NULL;
}

bool bp_snapshot_note_place(bp_session *session, bp_place_kind kind, const bp_function *function,
                            uint32_t offset)
{
    bp_exit_table *table = &session->scan.new_exits[kind];
    uint64_t place[] = {function->id, offset};
    bool added = false;
    if (function->id <= session->last_inherited_id && !claim_from_parent(session, function))
        return false;
    if (!bp_array_reserve(&table->exits, table->exits.count + 1))
        return false;
    uint32_t number = bp_intern_add(&table->places, place, sizeof place, &added);
    if (number == BP_INTERN_NONE)
        return false;
    Bp__EarlyExit *exit = &table->exits.items[number];
    if (added) {
        table->exits.count++;
        *exit = (Bp__EarlyExit)BP__EARLY_EXIT__INIT;
        exit->function = function->id;
        exit->offset = offset;
    }
    exit->count++;
    return true;
}

/* ---- Snapshots ---- */

/* The parent's session describes it, and here there is nothing to add. */
static bool is_left_to_parent(const bp_session *session, const bp_shadow *shadow,
                              const bp_function *function)
{
    if (function->id > session->last_inherited_id || (function->flags & BP_FUNCTION_APPROXIMATE) ||
        (shadow->marks[function->slot] & (BP_MARK_EXAMINED | BP_MARK_HAS_PLACE)))
        return false;
    uint32_t last = function->slot + function->block_count + function->arm_count;
    for (uint32_t slot = function->slot; slot <= last; slot++)
        if (read_counter(function->page, slot) != shadow->reported[slot])
            return false;
    return true;
}

static void examine(bp_session *session, bp_shadow *shadow, const bp_function *function)
{
    uint8_t *marks = &shadow->marks[function->slot];
    if (function->registrations == 0 && function->released_epoch <= session->opened_epoch)
        return;
    if (is_left_to_parent(session, shadow, function)) {
        shadow->has_unexamined = true;
        return;
    }
    if (!(*marks & BP_MARK_EXAMINED)) {
        bp_counts counts = bp_request_counts(&session->request, function);
        *marks |= BP_MARK_EXAMINED | (counts == BP_COUNTS_NONE ? 0 : BP_COUNTS_CALLS);
        if (counts == BP_COUNTS_BLOCKS) {
            memset(marks + 1, BP_COUNTS_BLOCKS, function->block_count);
            memset(marks + 1 + function->block_count, BP_COUNTS_BLOCKS | BP_MARK_ARM,
                   function->arm_count);
        }
        if (counts != BP_COUNTS_NONE)
            bp_catalog_describe(session, shadow, function);
        session->provider->work_left -= (int64_t)session->request.filters.count * WORK_PER_PAGE * 4;
    }
    if ((*marks & BP_MARK_COUNTS) && (function->flags & BP_FUNCTION_APPROXIMATE) &&
        !(*marks & BP_MARK_APPROXIMATE)) {
        uint64_t *id = bp_array_push(&session->scan.approximate);
        if (id)
            *id = function->id;
        else
            bp_session_lack_memory(session);
        *marks |= BP_MARK_APPROXIMATE;
    }
}

static bool examine_page(bp_session *session, const bp_page *page, bp_shadow *shadow)
{
    if (session->state == BP_SESSION_RUNNING && !session->scan.is_urgent &&
        bp_session_backlog(session) > BP_QUIET_BACKLOG_BYTES)
        return false;
    if (shadow->next_function == 0 && session->provider->work_left > 0)
        shadow->revision = page->revision;
    return visit_functions(session, page, shadow, examine);
}

/* A VM may be counting meanwhile. Whatever memcmp() misses shows the next time. */
static bool is_unchanged(const bp_page *page, const bp_shadow *shadow)
{
#ifdef __SANITIZE_THREAD__
    return page->used == 0 && shadow;
#else
    return memcmp(page->counters, shadow->reported, page->used * sizeof(uint64_t)) == 0;
#endif
}

static bool scan_page(bp_session *session, const bp_page *page, bp_shadow *shadow)
{
    bool needs_look = shadow->revision != page->revision || shadow->next_function > 0 ||
                      (shadow->has_unexamined && !is_unchanged(page, shadow));
    if (needs_look && !examine_page(session, page, shadow))
        return false;
    session->provider->work_left -= page->used * WORK_PER_COMPARISON;
    if (is_unchanged(page, shadow))
        return true;
    for (uint32_t slot = 0; slot < page->used; slot++) {
        uint64_t value = read_counter(page, slot);
        if (value <= shadow->reported[slot])
            continue;
        uint64_t increase = value - shadow->reported[slot];
        unsigned counts = shadow->marks[slot] & BP_MARK_COUNTS;
        /* It may belong to a function that came back, or first counted, after it was examined. */
        if (counts == BP_COUNTS_NONE &&
            (shadow->revision != page->revision || shadow->has_unexamined))
            continue;
        shadow->reported[slot] = value;
        bool is_arm = shadow->marks[slot] & BP_MARK_ARM;
        session->scan.totals[counts] += is_arm ? 0 : increase;
        if (counts != BP_COUNTS_NONE && session->request.records)
            bp_counter_changes_add(is_arm ? &session->scan.arm_changes : &session->scan.changes,
                                   shadow->first_counter + slot, increase);
    }
    session->provider->work_left -= page->used * WORK_PER_SLOT;
    return true;
}

/* Lists them at `*room`, and moves that on. */
static Bp__EarlyExit **list_places(const bp_exit_table *table, Bp__EarlyExit ***room, size_t *count)
{
    Bp__EarlyExit **list = *room;
    for (*count = 0; *count < table->exits.count; ++*count)
        *(*room)++ = &table->exits.items[*count];
    return list;
}

static void pack_snapshot(bp_session *session)
{
    const bp_exit_table *tables = session->scan.scanned_exits;
    const bp_buffer *changes = &session->scan.changes.bytes,
                    *arms = &session->scan.arm_changes.bytes;
    size_t place_count = 0;
    for (size_t kind = 0; kind < BP_PLACE_KINDS; kind++)
        place_count += tables[kind].exits.count;
    Bp__EarlyExit **places =
        bp_reallocate(session->provider->allocator, NULL, place_count, sizeof(Bp__EarlyExit *));
    if (!places || changes->failed || arms->failed) {
        bp_session_lack_memory(session);
    } else if (changes->size + arms->size + session->scan.approximate.count + place_count > 0) {
        Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
        snapshot.changes = (ProtobufCBinaryData){changes->size, changes->bytes};
        snapshot.arm_changes = (ProtobufCBinaryData){arms->size, arms->bytes};
        snapshot.n_approximate_functions = session->scan.approximate.count;
        snapshot.approximate_functions = session->scan.approximate.items;
        Bp__EarlyExit **room = places;
        snapshot.early_exits =
            list_places(&tables[BP_PLACE_EARLY_EXIT], &room, &snapshot.n_early_exits);
        snapshot.late_entries =
            list_places(&tables[BP_PLACE_LATE_ENTRY], &room, &snapshot.n_late_entries);
        snapshot.unfinished =
            list_places(&tables[BP_PLACE_UNFINISHED], &room, &snapshot.n_unfinished);
        if (session->provider->count_label)
            snapshot.label = session->provider->count_label;
        Bp__Record record = BP__RECORD__INIT;
        record.snapshot = &snapshot;
        bp_record_pack(&session->told.records, &record);
        session->scan.burst_bytes = session->told.records.size;
    }
    bp_free(session->provider->allocator, places);
    session->provider->work_left -= (int64_t)(changes->size + arms->size);
}

/* Exits are set aside first, so that the reader never has one before the entry into its block. */
void bp_snapshot_begin(bp_session *session)
{
    memcpy(session->scan.scanned_exits, session->scan.new_exits, sizeof session->scan.new_exits);
    init_exits(session->scan.new_exits, session->provider->allocator);
    gather_counters(session);
    session->scan.epoch = session->provider->registry.epoch;
    session->scan.last_page = session->provider->registry.last_page_id;
    session->scan.state = BP_SCAN_RUNNING;
}

static void end_scan(bp_session *session)
{
    const bp_extension *extension = session->provider->extension;
    if (session->request.records && !session->cut_reason) {
        bp_catalog_flush_records(session);
        if (extension && extension->write_records)
            extension->write_records(session);
        pack_snapshot(session);
    }
    bp_buffer_fini(&session->scan.changes.bytes);
    bp_buffer_fini(&session->scan.arm_changes.bytes);
    session->scan.changes.next_counter = session->scan.arm_changes.next_counter = 0;
    bp_array_fini(&session->scan.approximate);
    fini_exits(session->scan.scanned_exits);
    session->scan.settled_epoch = session->scan.epoch;
    session->scan.state = BP_SCAN_WRITING;
}

bool bp_snapshot_continue(bp_session *session)
{
    if (session->scan.state == BP_SCAN_RUNNING) {
        if (session->request.counts != BP_COUNTS_NONE && !visit_pages(session, scan_page))
            return false;
        end_scan(session);
    }
    do {
        if (session->provider->work_left <= 0)
            return false;
    } while (!bp_catalog_write_records_piece(session));
    session->scan.state = BP_SCAN_IDLE;
    return true;
}

/* ---- The end ---- */

static void write_totals(bp_session *session, const bp_shadow *shadow, const bp_function *function)
{
    uint64_t *totals = &shadow->baseline[function->slot];
    for (uint32_t index = 0; index <= function->block_count; index++)
        totals[index] = shadow->reported[function->slot + index] - totals[index];
    session->provider->extension->write_totals(session, function, totals);
}

static void run_down(bp_session *session, bp_shadow *shadow, const bp_function *function)
{
    if (session->request.rundown)
        bp_catalog_run_down(session, shadow, function);
    if (shadow->baseline && (shadow->marks[function->slot] & BP_MARK_COUNTS))
        write_totals(session, shadow, function);
}

static bool run_down_page(bp_session *session, const bp_page *page, bp_shadow *shadow)
{
    return visit_functions(session, page, shadow, run_down);
}

bool bp_snapshot_run_down(bp_session *session)
{
    bool names = session->request.rundown && session->request.interval_ns;
    return !(names || session->request.totals) || visit_pages(session, run_down_page);
}

void bp_snapshot_init(bp_session *session)
{
    const bp_allocator *allocator = session->provider->allocator;
    session->scan.arm_changes.bytes.allocator = allocator;
    session->scan.changes.bytes.allocator = session->scan.approximate.allocator = allocator;
    init_exits(session->scan.new_exits, allocator);
    init_exits(session->scan.scanned_exits, allocator);
}

void bp_snapshot_fini(bp_session *session)
{
    bp_buffer_fini(&session->scan.arm_changes.bytes);
    bp_buffer_fini(&session->scan.changes.bytes);
    bp_array_fini(&session->scan.approximate);
    fini_exits(session->scan.new_exits);
    fini_exits(session->scan.scanned_exits);
}
