#include "memory/chain.h"

#include <stdatomic.h>

typedef struct bplua_relay {
    lua_Alloc function;
    void *user;
    atomic_bool is_taken;
} relay;

enum { RELAY_COUNT = 0400 };

static relay relays[RELAY_COUNT];
static atomic_bool has_stuck_link;

/* An allocator has nothing but its address to know itself by. These count in octal. */
/* clang-format off */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
                         EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EACH_RELAY(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03)
/* clang-format on */

#define DEFINE_ENTRANCE(number)                                                                    \
    static void *enter_##number(void *programs, void *block, size_t old_size, size_t size)         \
    {                                                                                              \
        (void)programs;                                                                            \
        return relays[number].function(relays[number].user, block, old_size, size);                \
    }
#define NAME_ENTRANCE(number) enter_##number,

EACH_RELAY(DEFINE_ENTRANCE)
static const lua_Alloc entrances[RELAY_COUNT] = {EACH_RELAY(NAME_ENTRANCE)};

static relay *take_relay(void)
{
    for (relay *next = relays; next < relays + RELAY_COUNT; next++) {
        if (!atomic_exchange(&next->is_taken, true))
            return next;
    }
    return NULL;
}

void bplua_chain_join(bplua_chain_link *link, lua_State *L, lua_Alloc function, void *user)
{
    link->original = lua_getallocf(L, &link->original_user);
    if (link->original_user && !link->relay)
        link->relay = take_relay();
    if (link->relay) {
        link->relay->function = function;
        link->relay->user = user;
    }
    link->installed = link->relay ? entrances[link->relay - relays] : function;
    link->installed_user = link->relay ? link->original_user : user;
    link->is_in_chain = true;
    lua_setallocf(L, link->installed, link->installed_user);
}

void bplua_chain_leave(bplua_chain_link *link, lua_State *L)
{
    void *user = NULL;
    if (!link->is_in_chain || lua_getallocf(L, &user) != link->installed ||
        user != link->installed_user)
        return;
    link->is_in_chain = false;
    lua_setallocf(L, link->original, link->original_user);
}

bool bplua_chain_link_fini(bplua_chain_link *link)
{
    if (link->is_in_chain)
        has_stuck_link = true;
    else if (link->relay)
        link->relay->is_taken = false;
    return !link->is_in_chain;
}

bool bplua_chain_has_stuck_link(void)
{
    return has_stuck_link;
}
