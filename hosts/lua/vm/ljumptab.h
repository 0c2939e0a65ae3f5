/* Takes the place of Lua's file of this name, which lvm.c includes at the top of luaV_execute().
 * So this is the start of that function's body, and may use its variables. See codes.h.
 *
 * Lua tests its `trap` flag before every instruction. Here each handler starts with the flag known
 * to be clear, so the compiler keeps the test only in handlers that can set it, and hooks step
 * through a table of their own. What that saves pays for the counters. */

/* clang-format off */
#undef vmfetch
#undef vmdispatch
#undef vmcase
#undef vmbreak

#define BPLUA_CODE ((uint8_t)bplua_shadow_word(pc, shadow_distance))
#define BPLUA_NEXT if (l_unlikely(trap)) goto stepped; goto *BPLUA_LOAD(table[BPLUA_CODE])
#define BPLUA_COUNT(at) \
    bp_count(cl->p->blockpipe.counters + \
             (bplua_shadow_word((at), shadow_distance) >> BPLUA_COUNTER_SHIFT))

#if BPLUA_FETCH_DECODES_A
#define BPLUA_DECODE i = *pc++; ra = RA(i)
#else
#define BPLUA_DECODE i = *pc++
#endif

#if !BPLUA_DIVISION_SAVES_POSITION
#define BPLUA_DIVIDE(function, L, dividend, divisor) \
    (l_unlikely((divisor) == 0) ? bplua_dividing_by_zero((L), pc - 1) : (void)0, \
     function((L), (dividend), (divisor)))
#define luaV_mod(L, dividend, divisor) BPLUA_DIVIDE(luaV_mod, L, dividend, divisor)
#define luaV_idiv(L, dividend, divisor) BPLUA_DIVIDE(luaV_idiv, L, dividend, divisor)
#endif

/* A constructor does not save its position, so what it allocates would go to an earlier line. */
#define luaH_new(L) (savepc(L), luaH_new(L))
#define luaH_resizearray(L, table, size) (savepc(L), luaH_resizearray((L), (table), (size)))

/* These two run only where a function is entered or returned to. */
#define vmfetch() shadow_distance = cl->p->blockpipe.shadow_distance
#define vmdispatch(opcode) BPLUA_NEXT;

#define vmcase(opcode) count_##opcode: BPLUA_COUNT(pc); run_##opcode: trap = 0; BPLUA_DECODE;
#define vmbreak BPLUA_NEXT

/* A generic for loop reaches its call of the iterator the first time without a dispatch. */
#define luaF_newtbcupval(L, level) \
    (luaF_newtbcupval((L), (level)), \
     shadow_distance && GET_OPCODE(i) == OP_TFORPREP && \
             bplua_shadow_word(pc + GETARG_Bx(i), shadow_distance) >> BPLUA_COUNTER_SHIFT \
         ? BPLUA_COUNT(pc + GETARG_Bx(i)) : (void)0)

/* Every loop and every recursion passes one of these. */
#define BPLUA_EACH_SAMPLE_POINT(X) \
    X(JMP) X(EQ) X(LT) X(LE) X(EQK) X(EQI) X(LTI) X(LEI) X(GTI) X(GEI) X(TEST) X(TESTSET) \
    X(CALL) X(TAILCALL) X(FORLOOP) X(TFORCALL) X(TFORPREP)

#define BPLUA_LIST_HANDLERS(name) \
    [OP_##name] = &&run_OP_##name, [128 + OP_##name] = &&run_OP_##name, \
    [BPLUA_COUNTING_CODE(OP_##name)] = &&count_OP_##name,
#define BPLUA_LIST_SAMPLE_POINTS(name) \
    [OP_##name] = &&point_run_OP_##name, [128 + OP_##name] = &&point_run_OP_##name, \
    [BPLUA_COUNTING_CODE(OP_##name)] = &&point_count_OP_##name,

#define BPLUA_SAMPLE_POINT(label) \
    point_##label: \
    if (l_unlikely(bp_sampler_count_down(G(L)->blockpipe.sampler))) goto counted_down; \
    goto label;
#define BPLUA_DEFINE_SAMPLE_POINTS(name) \
    BPLUA_SAMPLE_POINT(run_OP_##name) BPLUA_SAMPLE_POINT(count_OP_##name)

#define BPLUA_ALERT(label, code) \
    label: \
    if (l_unlikely(BPLUA_LOAD(G(L)->blockpipe.attention) & BPLUA_INTERRUPTED)) goto interrupted; \
    goto *G(L)->blockpipe.handlers[code];
#ifdef __wasm__ /* no other thread interrupts */
#define BPLUA_ALERT_OF(handler) &&alert_other
#define BPLUA_DEFINE_ALERTS(name)
#else
/* Each has a jump of its own, which the processor predicts. One for all would be mispredicted after
 * some instructions more than after others, and those would get the samples. */
#define BPLUA_ALERT_OF(handler) &&alert_##handler
#define BPLUA_DEFINE_ALERTS(name) \
    BPLUA_ALERT(alert_run_OP_##name, OP_##name) \
    BPLUA_ALERT(alert_count_OP_##name, BPLUA_COUNTING_CODE(OP_##name))
#endif
#define BPLUA_LIST_ALERTS(name) \
    [OP_##name] = BPLUA_ALERT_OF(run_OP_##name), [128 + OP_##name] = BPLUA_ALERT_OF(run_OP_##name), \
    [BPLUA_COUNTING_CODE(OP_##name)] = BPLUA_ALERT_OF(count_OP_##name),

static const bplua_labels labels = {
    .handlers = {BPLUA_EACH_OPCODE(BPLUA_LIST_HANDLERS)
                 [BPLUA_ENTRY_CODE] = &&entry, [BPLUA_LOOP_ENTRY_CODE] = &&loop_entry,
                 [BPLUA_WATCH_CODE] = &&watch, [BPLUA_WATCHED_ENTRY_CODE] = &&watched_entry,
                 [BPLUA_COVER_CODE] = &&cover},
    .sample_points = {BPLUA_EACH_SAMPLE_POINT(BPLUA_LIST_SAMPLE_POINTS)
                      [BPLUA_LOOP_ENTRY_CODE] = &&point_loop_entry,
                      [BPLUA_WATCH_CODE] = &&point_watch,
                      [BPLUA_WATCHED_ENTRY_CODE] = &&point_watched_entry},
    .steps = {[0 ... BPLUA_CODE_COUNT - 1] = &&stepped},
    .arms = {[0 ... BPLUA_CODE_COUNT - 1] = &&took_arm},
    .alerts = {BPLUA_EACH_OPCODE(BPLUA_LIST_ALERTS)
               [BPLUA_ENTRY_CODE ... BPLUA_CODE_COUNT - 1] = &&alert_other},
    .interrupted = &&interrupted};
const void *const *table = G(L)->blockpipe.dispatch;
uintptr_t shadow_distance = 0;
bplua_continuation continuation;
bplua_stop stop_reason;
/* These are volatile so as to take no register from the other handlers. */
const Instruction *volatile watched_branch;
const void *const *volatile table_after_branch;
volatile uintptr_t watched_distance;

if (l_unlikely(ci == NULL)) { /* labels cannot be named from outside, so they are asked for */
    G(L)->blockpipe.labels = &labels;
    return;
}
goto startfunc;

BPLUA_EACH_SAMPLE_POINT(BPLUA_DEFINE_SAMPLE_POINTS)
BPLUA_SAMPLE_POINT(loop_entry)
BPLUA_SAMPLE_POINT(watch)
BPLUA_SAMPLE_POINT(watched_entry)

#define BPLUA_START_WATCH \
    watched_branch = pc; watched_distance = shadow_distance; \
    table_after_branch = table; table = labels.arms

cover:
    goto *labels.handlers[bplua_cover_line(cl->p, pc)];
watched_entry:
    BPLUA_START_WATCH;
    goto *labels.handlers[bplua_entry_code(bplua_shadow_word(pc, shadow_distance))];
watch:
    if (bplua_shadow_word(pc, shadow_distance) >> BPLUA_COUNTER_SHIFT) BPLUA_COUNT(pc);
    BPLUA_START_WATCH;
    goto *labels.handlers[(uint8_t)*pc];
took_arm:
    bplua_count_arm(cl->p, watched_distance, watched_branch, pc);
    table = table_after_branch;
    goto *BPLUA_LOAD(table[BPLUA_CODE]);

loop_entry: /* only a call leaves the saved position at the first instruction */
    if (ci->u.l.savedpc != pc) goto first_block;
    ci->u.l.savedpc = pc + 1;
entry:
    bp_count(&cl->p->blockpipe.counters[0]);
first_block:
    bp_count(&cl->p->blockpipe.counters[1]);
    goto *labels.handlers[(uint8_t)*pc];

BPLUA_EACH_OPCODE(BPLUA_DEFINE_ALERTS)
BPLUA_ALERT(alert_other, BPLUA_CODE)
interrupted:
    stop_reason = BPLUA_STOP_INTERRUPT;
    goto stop;
counted_down:
    stop_reason = BPLUA_STOP_COUNTDOWN;
    goto stop;
stepped:
    if (table == labels.arms) bplua_count_arm(cl->p, watched_distance, watched_branch, pc);
    stop_reason = BPLUA_STOP_STEP;
stop:
    continuation = bplua_dispatch_stop(L, pc, stop_reason);
    table = continuation.table;
    shadow_distance = cl->p->blockpipe.shadow_distance;
    updatebase(ci);
    goto *continuation.handler;
/* clang-format on */
