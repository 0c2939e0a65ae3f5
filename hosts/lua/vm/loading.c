/* Wraps the functions by which code comes and goes. The build renames Lua's own. */
#include "vm/chunks.h"

#include <errno.h>

#include "lfunc.h"

BPLUA_INTERNAL Proto *bplua_original_newproto(lua_State *L);
BPLUA_INTERNAL void bplua_original_freeproto(lua_State *L, Proto *prototype);
int bplua_original_load(lua_State *L, lua_Reader reader, void *data, const char *chunk_name,
                        const char *mode);

Proto *luaF_newproto(lua_State *L)
{
    Proto *prototype = bplua_original_newproto(L);
    prototype->blockpipe = (bplua_prototype_fields){0};
    G(L)->GCdebt -= (l_mem)sizeof(bplua_prototype_fields);
    return prototype;
}

void luaF_freeproto(lua_State *L, Proto *f)
{
    if (f->blockpipe.function)
        bplua_function_freed(G(L)->blockpipe.vm, f);
    G(L)->GCdebt += (l_mem)sizeof(bplua_prototype_fields);
    bplua_original_freeproto(L, f);
}

int lua_load(lua_State *L, lua_Reader reader, void *dt, const char *chunkname, const char *mode)
{
    int status = bplua_original_load(L, reader, dt, chunkname, mode);
    int saved_errno = errno;
    if (status == LUA_OK && G(L)->blockpipe.vm)
        bplua_chunk_loaded(G(L)->blockpipe.vm, (const Proto *)bplua_prototype_at(L, -1));
    errno = saved_errno;
    return status;
}
