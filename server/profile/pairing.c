#include "server/profile/pairing.h"

#include "server/profile/function_key.h"

/* Functions are paired in rounds, from the surest likeness to the weakest. The round without the
 * name finds those that were renamed, as an anonymous one is when its line shifts. */
static const unsigned LIKENESSES[] = {KEY_SOURCE | KEY_CODE, KEY_NAME | KEY_CODE, KEY_CODE,
                                      KEY_SOURCE, KEY_NAME};

/* How many parts at the end of the modules' paths must agree. */
static const size_t PATH_PARTS[] = {SIZE_MAX, 4, 3, 2, 1};

typedef struct {
    const profile_function *function;
    const char *path;
    uint32_t next_alike; /* within a round */
    bool paired;
} candidate;

typedef struct {
    char **paths;                 /* by module, after the maps */
    BP_ARRAY(candidate) unpaired; /* in the order of the source */
    function_keys names; /* of all its functions, by as much of their paths as is compared */
} candidates;

pairing_side function_pair_side(const function_pair *pair)
{
    return pair->functions[SIDE_NEW] ? SIDE_NEW : SIDE_BASE;
}

static bool have_same_code(const profile_function *base, const profile_function *newer)
{
    if (base->code_hash != 0 && newer->code_hash != 0 && base->code_hash != newer->code_hash)
        return false;
    if (base->blocks.count == 0 || newer->blocks.count == 0)
        return true;
    if (base->blocks.count != newer->blocks.count)
        return false;
    for (size_t index = 0; index < base->blocks.count; index++)
        if (base->blocks.items[index].offset != newer->blocks.items[index].offset)
            return false;
    return true;
}

function_pair function_pair_of(const profile_function *base, const profile_function *newer)
{
    return (function_pair){{base, newer}, base && newer && have_same_code(base, newer)};
}

static int compare_places(const void *left_candidate, const void *right_candidate)
{
    const profile_function *left = ((const candidate *)left_candidate)->function;
    const profile_function *right = ((const candidate *)right_candidate)->function;
    if (left->line != right->line)
        return BP_COMPARE(left->line, right->line);
    if (left->position != right->position)
        return BP_COMPARE(left->position, right->position);
    return BP_COMPARE(left, right);
}

static void list_candidates(candidates *side, const profile *source, const source_paths *paths)
{
    side->paths = bp_allocate(NULL, (source->modules.count + 1) * sizeof(char *));
    for (size_t index = 0; index < source->modules.count; index++) {
        const profile_module *module = &source->modules.items[index];
        side->paths[index] = source_map_path(paths, module->path[0] ? module->path : module->name);
    }
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        const char *path = side->paths[function->module];
        *bp_array_push(&side->unpaired) = (candidate){.function = function, .path = path};
    }
    bp_array_sort(&side->unpaired, compare_places);
}

static void add_pair(pairing *self, const profile_function *base, const profile_function *newer)
{
    function_pair pair = function_pair_of(base, newer);
    for (int side = 0; side < SIDE_COUNT; side++)
        if (pair.functions[side])
            self->pair_of[side][pair.functions[side] - self->profiles[side]->functions.items] =
                (uint32_t)self->pairs.count;
    *bp_array_push(&self->pairs) = pair;
}

static const char *path_tail(const char *path, size_t parts)
{
    for (const char *start = path + strlen(path); start > path; start--)
        if ((start[-1] == '/' || start[-1] == '\\') && --parts == 0)
            return start;
    return path;
}

/* Code alone pairs a function only if the other side has nothing of its name. Many short .NET
 * methods have equal code, and their names never hold a line that shifts. */
static bool takes_part(const candidate *item, const char *path, unsigned likeness,
                       function_keys *other_names)
{
    return (likeness & KEY_NAME) ||
           (item->function->code_hash != 0 && item->function->token == 0 &&
            function_keys_find(other_names, path, item->function, KEY_NAME) == PROFILE_NONE);
}

static void list_names(candidates *side, const profile *source, size_t path_parts)
{
    function_keys_fini(&side->names);
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        function_keys_add(&side->names, path_tail(side->paths[function->module], path_parts),
                          function, KEY_NAME);
    }
}

static void drop_paired(candidates *side)
{
    size_t kept = 0;
    for (size_t index = 0; index < side->unpaired.count; index++)
        if (!side->unpaired.items[index].paired)
            side->unpaired.items[kept++] = side->unpaired.items[index];
    side->unpaired.count = kept;
}

/* Functions that are alike pair off in the order of the source. */
static void pair_alike(pairing *self, candidates *sides, size_t path_parts, unsigned likeness)
{
    candidate *bases = sides[SIDE_BASE].unpaired.items;
    function_keys keys = {0};
    size_t size = (sides[SIDE_BASE].unpaired.count + 1) * sizeof(uint32_t);
    uint32_t *first_alike = memset(bp_allocate(NULL, size), 0xFF, size); /* PROFILE_NONE */
    for (size_t index = sides[SIDE_BASE].unpaired.count; index-- > 0;) {
        const char *path = path_tail(bases[index].path, path_parts);
        if (!takes_part(&bases[index], path, likeness, &sides[SIDE_NEW].names))
            continue;
        uint32_t group = function_keys_add(&keys, path, bases[index].function, likeness);
        bases[index].next_alike = first_alike[group];
        first_alike[group] = (uint32_t)index;
    }
    for (size_t index = 0; index < sides[SIDE_NEW].unpaired.count; index++) {
        candidate *newer = &sides[SIDE_NEW].unpaired.items[index];
        const char *path = path_tail(newer->path, path_parts);
        if (!takes_part(newer, path, likeness, &sides[SIDE_BASE].names))
            continue;
        uint32_t group = function_keys_find(&keys, path, newer->function, likeness);
        if (group == PROFILE_NONE || first_alike[group] == PROFILE_NONE)
            continue;
        candidate *base = &bases[first_alike[group]];
        first_alike[group] = base->next_alike;
        base->paired = newer->paired = true;
        add_pair(self, base->function, newer->function);
    }
    drop_paired(&sides[SIDE_BASE]);
    drop_paired(&sides[SIDE_NEW]);
    bp_free(NULL, first_alike);
    function_keys_fini(&keys);
}

void pairing_init(pairing *self, const profile *base, const profile *newer,
                  const source_paths *paths)
{
    *self = (pairing){.profiles = {base, newer}};
    candidates sides[SIDE_COUNT] = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        const profile *source = self->profiles[side];
        self->pair_of[side] = bp_allocate(NULL, (source->functions.count + 1) * sizeof(uint32_t));
        list_candidates(&sides[side], source, paths);
    }
    for (size_t parts = 0; parts < BP_COUNT_OF(PATH_PARTS); parts++) {
        for (int side = 0; side < SIDE_COUNT; side++)
            list_names(&sides[side], self->profiles[side], PATH_PARTS[parts]);
        for (size_t round = 0; round < BP_COUNT_OF(LIKENESSES); round++)
            pair_alike(self, sides, PATH_PARTS[parts], LIKENESSES[round]);
    }
    for (int side = 0; side < SIDE_COUNT; side++) {
        for (size_t index = 0; index < sides[side].unpaired.count; index++) {
            const profile_function *function = sides[side].unpaired.items[index].function;
            add_pair(self, side == SIDE_BASE ? function : NULL, side == SIDE_NEW ? function : NULL);
        }
        for (size_t index = 0; index < self->profiles[side]->modules.count; index++)
            bp_free(NULL, sides[side].paths[index]);
        bp_free(NULL, sides[side].paths);
        bp_array_fini(&sides[side].unpaired);
        function_keys_fini(&sides[side].names);
    }
}

void pairing_fini(pairing *self)
{
    bp_array_fini(&self->pairs);
    for (int side = 0; side < SIDE_COUNT; side++)
        bp_free(NULL, self->pair_of[side]);
}
