/* An application as release 1.0 knew it, which calls every function of lua.h. It records one frame,
 * with three calls of `step`, to region.nettrace. */
#include <blockpipe/lua.h>
#include <lauxlib.h>
#include <stdlib.h>

int main(void)
{
    bp_provider_options options = {.size = sizeof options, .no_listener = true};
    if (bp_lua_start(&options) < 0 || !bp_lua_provider())
        return EXIT_FAILURE;
    lua_State *L = luaL_newstate();
    bp_region *region = NULL;
    bp_region_options recording = {.size = sizeof recording, .path = "region.nettrace"};
    if (bp_region_start(bp_lua_vm(L), &recording, &region) < 0)
        return EXIT_FAILURE;
    bp_frame_begin(bp_lua_sampler(L), "frame");
    int status = luaL_dostring(L, "local function step() end step() step() step()");
    bp_frame_end(bp_lua_sampler(L));
    status |= bp_region_stop(region);
    lua_close(L);
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
