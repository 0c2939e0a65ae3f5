/* Fails the build if this Lua differs from common/layout.h and common/bytecode.h. */
#include "vm/extend.h"

#include <assert.h>

#include "ldebug.h"
#include "lopcodes.h"

#include "common/bytecode.h"
#include "common/layout.h"

#define SAME(ours, theirs) static_assert((long)(ours) == (long)(theirs), #ours " is not " #theirs)
#define SAME_PLACE(ours, our_member, theirs, their_member)                                         \
    SAME(offsetof(ours, our_member), offsetof(theirs, their_member))
#define SAME_OPCODE(name) SAME(BPLUA_##name, OP_##name);
#define SAME_IN_PROTOTYPE(ours, theirs) SAME_PLACE(bplua_prototype, ours, Proto, theirs)

BPLUA_EACH_OPCODE(SAME_OPCODE)
SAME(BPLUA_OPCODE_COUNT, NUM_OPCODES);
SAME(sizeof(uint32_t), sizeof(Instruction));
SAME(7, POS_A);
SAME(15, POS_k);
SAME(16, POS_B);
SAME(24, POS_C);
SAME(0xFFFFFF, OFFSET_sJ);

SAME(BPLUA_TAG_INTEGER, LUA_VNUMINT);
SAME(BPLUA_TAG_FLOAT, LUA_VNUMFLT);
SAME(BPLUA_TAG_SHORT_STRING, ctb(LUA_VSHRSTR));
SAME(BPLUA_TAG_LONG_STRING, ctb(LUA_VLNGSTR));
SAME(BPLUA_TAG_LUA_CLOSURE, ctb(LUA_VLCL));
SAME(BPLUA_TAG_C_FUNCTION, LUA_VLCF);
SAME(BPLUA_TAG_C_CLOSURE, ctb(LUA_VCCL));
SAME(BPLUA_TAG_TABLE, ctb(LUA_VTABLE));
SAME(BPLUA_TAG_THREAD, ctb(LUA_VTHREAD));
SAME(BPLUA_LINE_IS_ABSOLUTE, ABSLINEINFO);

SAME(sizeof(bplua_value), sizeof(TValue));
SAME(sizeof(bplua_value), sizeof(StackValue));
SAME(sizeof(bplua_upvalue), sizeof(Upvaldesc));
SAME(sizeof(bplua_local), sizeof(LocVar));
SAME(sizeof(bplua_absolute_line), sizeof(AbsLineInfo));
SAME_PLACE(bplua_value, tag, TValue, tt_);
SAME_PLACE(bplua_string, long_size, TString, u.lnglen);
SAME_PLACE(bplua_string, text, TString, contents);
SAME_PLACE(bplua_local, end_offset, LocVar, endpc);
SAME_PLACE(bplua_absolute_line, line, AbsLineInfo, line);
SAME_PLACE(bplua_closure, prototype, LClosure, p);
SAME_PLACE(bplua_c_closure, function, CClosure, f);
SAME_PLACE(bplua_c_closure, upvalues, CClosure, upvalue);
SAME_PLACE(bplua_thread, status, lua_State, status);
SAME_PLACE(bplua_thread, top, lua_State, top);
SAME_PLACE(bplua_frame, function, CallInfo, func);
SAME_PLACE(bplua_frame, caller, CallInfo, previous);
SAME_PLACE(bplua_frame, next_instruction, CallInfo, u.l.savedpc);

SAME_IN_PROTOTYPE(parameter_count, numparams);
SAME_IN_PROTOTYPE(is_vararg, is_vararg);
SAME_IN_PROTOTYPE(register_count, maxstacksize);
SAME_IN_PROTOTYPE(upvalue_count, sizeupvalues);
SAME_IN_PROTOTYPE(constant_count, sizek);
SAME_IN_PROTOTYPE(code_size, sizecode);
SAME_IN_PROTOTYPE(line_step_count, sizelineinfo);
SAME_IN_PROTOTYPE(child_count, sizep);
SAME_IN_PROTOTYPE(local_count, sizelocvars);
SAME_IN_PROTOTYPE(absolute_line_count, sizeabslineinfo);
SAME_IN_PROTOTYPE(first_line, linedefined);
SAME_IN_PROTOTYPE(last_line, lastlinedefined);
SAME_IN_PROTOTYPE(constants, k);
SAME_IN_PROTOTYPE(code, code);
SAME_IN_PROTOTYPE(children, p);
SAME_IN_PROTOTYPE(upvalues, upvalues);
SAME_IN_PROTOTYPE(line_steps, lineinfo);
SAME_IN_PROTOTYPE(absolute_lines, abslineinfo);
SAME_IN_PROTOTYPE(locals, locvars);
SAME_IN_PROTOTYPE(source, source);
