#include "hosts/python/src/wanted.h"

#include "base/map.h"
#include "hosts/python/src/folders.h"
#include "hosts/python/src/text.h"

enum { UNKNOWN, UNWANTED, POSSIBLE, MOST_FILES = 1 << 16 };

static bp_map verdicts; /* by the hash of the filename */

/* Code comes file by file. */
static struct {
    uint64_t key;
    uint64_t verdict;
} latest;

static bool ask(bp_vm *vm, PyObject *filename)
{
    char resolved[PATH_MAX];
    if (folders_is_relative(filename)) /* it may mean another file each time */
        return true;
    char *path = text_copy_path(filename);
    bool possible =
        !path || bp_vm_may_count(vm, path[0] != '<' && realpath(path, resolved) ? resolved : path);
    bp_free(NULL, path);
    return possible;
}

bool wanted_is_possible(bp_vm *vm, PyObject *filename)
{
    uint64_t hash = (uint64_t)PyUnicode_Type.tp_hash(filename);
    if (latest.verdict != UNKNOWN && latest.key == hash)
        return latest.verdict == POSSIBLE;
    if (verdicts.count > MOST_FILES)
        wanted_forget();
    uint64_t *verdict = bp_map_insert(&verdicts, hash);
    if (verdict && *verdict == UNKNOWN)
        *verdict = ask(vm, filename) ? POSSIBLE : UNWANTED;
    latest.key = hash;
    latest.verdict = verdict ? *verdict : UNKNOWN;
    return !verdict || *verdict == POSSIBLE;
}

void wanted_forget(void)
{
    bp_map_fini(&verdicts);
    latest.verdict = UNKNOWN;
}
