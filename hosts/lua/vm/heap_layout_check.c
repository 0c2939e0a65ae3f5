/* Fails the build if this Lua differs from memory/layout.h. The members that extend.h adds come
 * after all that is read, and are left out of Lua's own sums too. */
#include "vm/extend.h"

#include <assert.h>

#include "lgc.h"

#include "memory/layout.h"

#define EQUAL(ours, theirs) static_assert((long)(ours) == (long)(theirs), #ours " is not " #theirs)
#define AT(ours, our_member, theirs, their_member)                                                 \
    EQUAL(offsetof(ours, our_member), offsetof(theirs, their_member))

EQUAL(BPLUA_IS_OBJECT, BIT_ISCOLLECTABLE);
EQUAL(BPLUA_TAG_USERDATA, ctb(LUA_VUSERDATA));
EQUAL(BPLUA_TAG_UPVALUE, ctb(LUA_VUPVAL));
EQUAL(BPLUA_TAG_PROTOTYPE, ctb(LUA_VPROTO));
EQUAL(BPLUA_WHITE_BITS, WHITEBITS);
EQUAL(BPLUA_SPARE_COLOR, bitmask(TESTBIT));
EQUAL(BPLUA_ARRAY_IS_LONGER, BITRAS);
EQUAL(BPLUA_EXTRA_STACK, EXTRA_STACK);
EQUAL(BPLUA_BASIC_TYPES, LUA_NUMTYPES);
EQUAL(BPLUA_PHASE_MARK, GCSpropagate);
EQUAL(BPLUA_PHASE_ATOMIC, GCSatomic);
EQUAL(BPLUA_PHASE_SWEEP, GCSswpallgc);
EQUAL(BPLUA_AGE_BITS, AGEBITS);

EQUAL(sizeof(bplua_node), sizeof(Node));
EQUAL(sizeof(bplua_table), sizeof(Table));
EQUAL(sizeof(bplua_cell), sizeof(UpVal));
EQUAL(sizeof(bplua_value), sizeof(UValue));
EQUAL(sizeof(bplua_whole_frame), sizeof(CallInfo));
EQUAL(sizeof(bplua_whole_prototype), sizeof(Proto) - sizeof(bplua_prototype_fields));
#if LUA_VERSION_RELEASE_NUM >= 50404
AT(bplua_whole_thread, handlers[1], lua_State, errfunc);
AT(bplua_global, collector.phase, global_State, gcstate);
AT(bplua_global, collector.is_generational, global_State, gckind);
AT(bplua_global, collector.is_stepping, global_State, gcstopem);
AT(bplua_global, collector.stops, global_State, gcstp);
EQUAL(BPLUA_STOPPED_FOR_FINALIZER, GCSTPGC);
#endif

AT(bplua_node, key.tag, Node, u.key_tt);
AT(bplua_node, key.as, Node, u.key_val);
AT(bplua_table, array_limit, Table, alimit);
AT(bplua_table, last_free, Table, lastfree);
AT(bplua_table, metatable, Table, metatable);
AT(bplua_userdata, metatable, Udata0, metatable);
AT(bplua_userdata, bytes, Udata0, bindata);
AT(bplua_userdata_with_values, values, Udata, uv);
AT(bplua_cell, value, UpVal, v);
AT(bplua_cell, as, UpVal, u);
AT(bplua_whole_closure, cells, LClosure, upvals);
AT(bplua_whole_thread, frame_count, lua_State, nci);
AT(bplua_whole_thread, global, lua_State, l_G);
AT(bplua_whole_thread, frame, lua_State, ci);
AT(bplua_whole_thread, stack_last, lua_State, stack_last);
AT(bplua_whole_thread, stack, lua_State, stack);
AT(bplua_whole_thread, open_cells, lua_State, openupval);
AT(bplua_global, string_capacity, global_State, strt.size);
AT(bplua_global, registry, global_State, l_registry);
AT(bplua_global, white, global_State, currentwhite);
AT(bplua_global, objects, global_State, allgc);
AT(bplua_global, with_finalizers, global_State, finobj);
AT(bplua_global, to_finalize, global_State, tobefnz);
AT(bplua_global, fixed, global_State, fixedgc);
AT(bplua_global, sweep_position, global_State, sweepgc);
AT(bplua_global, first_survivor, global_State, survival);
AT(bplua_global, main_thread, global_State, mainthread);
AT(bplua_global, metatables, global_State, mt);
AT(bplua_global, rest[53 * 2 + 1], global_State, ud_warn);
