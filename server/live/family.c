#include "server/live/family.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/proc_stat.h"

#define MAX_GENERATIONS 256
#define MOST_SKIPPED_SCANS 16

void live_family_fini(live_family *family)
{
    bp_array_fini(&family->members);
    bp_array_fini(&family->listed);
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

/* Every process of the machine is asked, and this file is the quickest to read. */
static bool find_parent(uint64_t pid, uint64_t *parent)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/stat", pid);
    bp_proc_stat facts = bp_proc_stat_load(path);
    *parent = facts.parent;
    return facts.state && facts.state != 'Z' && facts.state != 'X';
}

static bool classify(live_family *family, uint64_t pid, uint64_t now_ms, unsigned generations)
{
    const uint64_t *known = bp_map_find(&family->known, pid);
    if (known)
        return *known;
    uint64_t parent = 0;
    bool belongs = generations < MAX_GENERATIONS && find_parent(pid, &parent) &&
                   classify(family, parent, now_ms, generations + 1);
    if (belongs)
        live_family_add(family, pid, now_ms);
    else
        bp_map_insert(&family->known, pid);
    return belongs;
}

static bool is_gone(uint64_t pid)
{
    return kill((pid_t)pid, 0) != 0 && errno == ESRCH;
}

static bool has_lost_a_member(const live_family *family)
{
    for (size_t index = 0; index < family->members.count; index++)
        if (is_gone(family->members.items[index].pid))
            return true;
    return false;
}

/* A process has its id a moment before /proc lists it, so a new id is worth two scans. Some
 * containers make the id up, so a scan is due now and then in any case. */
static bool needs_scan(live_family *family)
{
    uint64_t newest = procfs_newest_id();
    family->quiet_scans = newest != 0 && newest == family->newest_id ? family->quiet_scans + 1 : 0;
    family->newest_id = newest;
    return family->quiet_scans < 2 || family->quiet_scans % MOST_SKIPPED_SCANS == 0 ||
           has_lost_a_member(family);
}

/* Forgets the strangers among `pids` that `others` lacks. */
static void forget_strangers(live_family *family, const procfs_numbers *pids,
                             const procfs_numbers *others)
{
    for (size_t index = 0; index < pids->count; index++) {
        uint64_t pid = pids->items[index];
        const uint64_t *belongs =
            procfs_is_listed(others, pid) ? NULL : bp_map_find(&family->known, pid);
        if (belongs && !*belongs)
            bp_map_remove(&family->known, pid);
    }
}

static void drop_gone_members(live_family *family)
{
    size_t count = 0;
    for (size_t index = 0; index < family->members.count; index++) {
        const live_relative *member = &family->members.items[index];
        if (procfs_is_listed(&family->listed, member->pid) ||
            (family->reaper && !is_gone(member->pid)))
            family->members.items[count++] = *member;
        else
            bp_map_remove(&family->known, member->pid);
    }
    family->members.count = count;
}

/* It works only on the processes that came and went. A new one may have an id that was known. */
void live_family_scan(live_family *family, uint64_t now_ms)
{
    if (!needs_scan(family))
        return;
    procfs_numbers before = family->listed, *pids = &family->listed;
    *pids = (procfs_numbers){0};
    if (!family->reaper || !procfs_list_tree(family->reaper, pids))
        procfs_list(pids);
    forget_strangers(family, &before, pids);
    forget_strangers(family, pids, &before);
    for (size_t index = 0; index < pids->count; index++)
        if (!procfs_is_listed(&before, pids->items[index]))
            classify(family, pids->items[index], now_ms, 0);
    drop_gone_members(family);
    bp_array_fini(&before);
}
