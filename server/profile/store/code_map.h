/* Tells which code an address stood for at the moment it was sampled, although names may come
 * before or after the samples and an address may be used again for other code.
 *
 * It must be told of samples and code in time order. A *spot* is one address for as long as one
 * piece of code is there. A spot with no known code gets the next code that is seen to cover it,
 * which is how a rundown or an unload names what came before. A zeroed map is empty. */
#ifndef SERVER_PROFILE_STORE_CODE_MAP_H
#define SERVER_PROFILE_STORE_CODE_MAP_H

#include "base/map.h"
#include "schema/nettrace_items.h"
#include "server/profile/profile.h"
#include "server/profile/range_tree.h"

typedef struct {
    uint64_t first;
    uint64_t last;
    uint64_t method_id;
    uint32_t method; /* among the named methods; PROFILE_NONE if a record describes it */
    uint32_t process;
    uint32_t latest_spot;
    uint64_t version; /* of a .NET method's code */
} code_range;

/* Stands for the program around a runtime, of which a trace has no code. */
#define CODE_OF_HOST (PROFILE_NONE - 1)

typedef struct {
    uint64_t address;
    uint32_t code;         /* or PROFILE_NONE, or CODE_OF_HOST */
    uint32_t earlier_spot; /* of the same code */
} code_spot;

typedef struct {
    bp_map spots;       /* address to its present spot */
    range_tree present; /* of codes */
    range_tree unnamed; /* of spots */
} address_space;

typedef struct {
    const address_space *space; /* NULL if the entry is free */
    uint64_t address;
    uint32_t spot;
} recent_spot;

typedef struct {
    BP_ARRAY(code_range) codes;
    profile_indexes free_codes; /* they left without a spot */
    BP_ARRAY(code_spot) spots;
    uint32_t generation; /* changes whenever an address loses its spot */
    uint32_t host_spot;  /* plus 1; 0 until it is needed */
    recent_spot *recent; /* a cache, since every frame is looked up */
} code_map;

void code_map_fini(code_map *map);
void address_space_fini(address_space *space);

/* Of the stack's innermost `depth` frames. */
void code_map_find_spots(code_map *map, address_space *space, const bp_reader_stack *stack,
                         uint32_t depth, uint32_t *spots);
uint32_t code_map_host_spot(code_map *map);

/* Notes that the code is there, and with `unloading` that it is gone from now on. */
void code_map_see(code_map *map, address_space *space, code_range code, bool unloading);

/* Notes that the code at the address is gone, if it is that function's. */
void code_map_drop(code_map *map, address_space *space, uint64_t address, uint64_t method_id);

#endif
