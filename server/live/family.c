#include "server/live/family.h"

#include "server/live/procfs.h"

#define MAX_GENERATIONS 256

void live_family_fini(live_family *family)
{
    bp_array_fini(&family->members);
    bp_map_fini(&family->known);
}

live_relative *live_family_add(live_family *family, uint64_t pid, uint64_t now_ms)
{
    for (size_t index = 0; index < family->members.count; index++)
        if (family->members.items[index].pid == pid)
            return &family->members.items[index];
    *bp_map_insert(&family->known, pid) = true;
    live_relative *member = bp_array_push(&family->members);
    *member = (live_relative){pid, .found_ms = now_ms};
    return member;
}

static bool classify(live_family *family, uint64_t pid, uint64_t now_ms, unsigned generations)
{
    const uint64_t *known = bp_map_find(&family->known, pid);
    if (known)
        return *known;
    procfs_status status;
    bool belongs = generations < MAX_GENERATIONS && procfs_read_status(pid, &status) &&
                   classify(family, status.parent, now_ms, generations + 1);
    if (belongs)
        live_family_add(family, pid, now_ms);
    else
        bp_map_insert(&family->known, pid);
    return belongs;
}

void live_family_scan(live_family *family, uint64_t now_ms)
{
    procfs_numbers pids = {0};
    procfs_list(&pids);
    bp_map present = {0};
    for (size_t index = 0; index < pids.count; index++) {
        bool belongs = classify(family, pids.items[index], now_ms, 0);
        *bp_map_insert(&present, pids.items[index]) = belongs;
    }
    bp_array_fini(&pids);
    bp_map_fini(&family->known);
    family->known = present;
    size_t count = 0;
    for (size_t index = 0; index < family->members.count; index++)
        if (bp_map_find(&present, family->members.items[index].pid))
            family->members.items[count++] = family->members.items[index];
    family->members.count = count;
}
