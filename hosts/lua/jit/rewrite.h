/* Puts probes into a dumped function.
 *
 * A probe adds one to an element of a table, which every function of the chunk has as its last
 * upvalue. That is cheap in the interpreter and in compiled code alike. It sleeps when its first
 * instruction is a jump over the rest. */
#ifndef HOSTS_LUA_JIT_REWRITE_H
#define HOSTS_LUA_JIT_REWRITE_H

#include "base/buffer.h"
#include "jit/counters.h"

#define BPLJ_MAX_ELEMENTS 32768

typedef struct {
    uint32_t offset;     /* in the new code */
    uint32_t store;      /* the instruction that counts */
    uint32_t first, end; /* of all that was put in for it */
    int counter;
    uint32_t element;
    uint32_t awake;
    uint32_t asleep;
    uint64_t reported; /* for its owner */
} bplj_probe;

typedef BP_ARRAY(bplj_probe) bplj_probes;

/* Appends the function to a dump, with the upvalue, and with probes that are awake. `parent` is
 * NULL for the outermost function. Where the function cannot take probes it gets none. False if it
 * cannot even take the upvalue, or memory ran out. */
bool bplj_rewrite(bp_buffer *dump, const bplj_dumped *function, const bplj_dumped *parent,
                  const bplua_schema *schema, const bplj_counters *counters,
                  uint32_t *element_count, bplj_probes *probes);

/* The probe that an instruction of the new code was put in for. If there is none, `*original` is
 * where the instruction was. */
const bplj_probe *bplj_probe_at(const bplj_probes *probes, uint64_t offset, uint64_t *original);

#endif
