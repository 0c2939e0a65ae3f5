/* Follows some processes and their descendants by looking through /proc. A descendant stays one
 * when its parent ends. A zeroed family is empty. */
#ifndef SERVER_LIVE_FAMILY_H
#define SERVER_LIVE_FAMILY_H

#include "base/array.h"
#include "base/map.h"
#include "server/live/procfs.h"

typedef struct {
    uint64_t pid;
    uint64_t found_ms; /* as given to the scan that found it */
    uint64_t socket;   /* these three are the owner's notes, and 0 at first */
    bool was_listening;
    bool is_settled;
} live_relative;

typedef struct {
    BP_ARRAY(live_relative) members;
    uint64_t reaper;       /* if not 0, it inherits the orphans, so none lies elsewhere */
    bp_map known;          /* for each process on the machine, whether it is a member */
    procfs_numbers listed; /* the same processes, as the last scan found them */
    uint64_t newest_id;    /* of the machine's processes and threads, at the last scan */
    uint64_t quiet_scans;  /* how many in a row found that unchanged */
} live_family;

void live_family_fini(live_family *family);

/* Gives the member, which holds until the next change. */
live_relative *live_family_add(live_family *family, uint64_t pid, uint64_t now_ms);

/* Adds the new descendants, and drops the members that are gone. */
void live_family_scan(live_family *family, uint64_t now_ms);

#endif
