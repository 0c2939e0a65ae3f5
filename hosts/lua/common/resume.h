#ifndef HOSTS_LUA_COMMON_RESUME_H
#define HOSTS_LUA_COMMON_RESUME_H

#include <lua.h>

/* A resume in progress. */
typedef struct bplua_resume {
    lua_State *thread;
    const struct bplua_resume *outer;
} bplua_resume;

/* The resumes that `thread` runs inside. C code can call back on a thread that waits in a resume.
 * Those that it resumed are then left out, as in a traceback. */
static inline const bplua_resume *bplua_resumes_around(const lua_State *thread,
                                                       const bplua_resume *resumes)
{
    for (const bplua_resume *resume = resumes; resume; resume = resume->outer) {
        if (resume->thread == thread)
            return resume->outer;
    }
    return resumes;
}

#endif
