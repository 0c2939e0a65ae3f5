#include "jit/chunk.h"

#include <stdlib.h>

#include "stock/api/definitions.h"

typedef struct {
    size_t parent;
    size_t number; /* in the order in which the functions start */
} lineage;

typedef struct {
    bplj_chunk *chunk;
    bp_buffer *probed;
    bp_module *module;
    bplua_definitions definitions;
    lineage *lineages;
} builder;

/* A function starts after its parent, and after all that ends before it within that parent. */
static lineage *trace_lineages(const bplj_dump *dump)
{
    const bplj_dumped *functions = dump->functions.items;
    lineage *lineages = calloc(dump->functions.count, sizeof *lineages);
    for (size_t parent = dump->functions.count; lineages && parent-- > 0;) {
        size_t first = functions[parent].first_descendant;
        for (size_t end = parent; end > first; end = functions[end - 1].first_descendant)
            lineages[end - 1] = (lineage){parent, lineages[parent].number + 1 +
                                                      functions[end - 1].first_descendant - first};
    }
    return lineages;
}

/* A function that was dumped by itself is looked for by its lines. */
static const bplua_definition *find_definition(const builder *build, size_t index)
{
    const bplj_dumped *function = &build->chunk->dump.functions.items[index];
    for (size_t number = build->lineages[index].number; number < build->definitions.count;
         number++) {
        const bplua_definition *definition = &build->definitions.items[number];
        if (definition->first_line == function->first_line &&
            definition->last_line == function->first_line + function->line_span)
            return definition;
    }
    return NULL;
}

static uint32_t position_on_line(const builder *build, const bplua_definition *definition)
{
    const bplua_definition *first = definition;
    while (first > build->definitions.items && first[-1].first_line == definition->first_line)
        first--;
    return (uint32_t)(definition - first);
}

static bp_function *register_function(const builder *build, size_t index,
                                      const bplua_schema *schema)
{
    const bplj_chunk *chunk = build->chunk;
    const bplj_dumped *function = &chunk->dump.functions.items[index];
    bool is_main = function->first_line == 0 && index + 1 == chunk->dump.functions.count;
    const bplua_definition *definition = is_main ? NULL : find_definition(build, index);
    const char *nameless = is_main ? "main chunk" : "anonymous";
    bp_function_info info = {
        .name = definition ? definition->name : nameless,
        .line = function->first_line,
        .position = definition ? position_on_line(build, definition)
                               : (uint32_t)build->lineages[index].number,
        .code_hash = bplj_code_hash(function, schema),
        .code_size = (uint32_t)function->code_size,
        .flags = chunk->functions[index].probes.count > 0 ? 0 : BP_FUNCTION_APPROXIMATE};
    return bplua_schema_register(schema, build->module, info);
}

static bool add_function(const builder *build, size_t index)
{
    bplj_chunk *chunk = build->chunk;
    bplj_function *function = &chunk->functions[index];
    const bplj_dumped *dumped = chunk->dump.functions.items;
    const bplj_dumped *parent =
        index + 1 < chunk->dump.functions.count ? &dumped[build->lineages[index].parent] : NULL;
    bplua_schema schema;
    *function = (bplj_function){
        .chunk = chunk, .first_element = chunk->element_count, .mode = BPLJ_COUNTS_BLOCKS};
    if (bplj_schema_init(&schema, &chunk->dump, index) &&
        bplj_counters_init(&function->counters, &dumped[index], &schema) &&
        bplj_rewrite(build->probed, &dumped[index], parent, &schema, &function->counters,
                     &chunk->element_count, &function->probes))
        function->handle = register_function(build, index, &schema);
    function->block_count = schema.block_count;
    bplua_schema_fini(&schema);
    function->values = function->handle ? bp_function_counters(function->handle) : NULL;
    return function->handle != NULL;
}

static void describe_source(builder *build, bp_vm *vm)
{
    const bplj_dump *dump = &build->chunk->dump;
    bool is_stripped = dump->functions.items[0].lines.left == 0;
    char *name = strndup((const char *)dump->chunk_name.next, dump->chunk_name.left);
    bplua_source source;
    if (name && bplua_source_init(&source, is_stripped ? NULL : name)) {
        build->module = bplua_source_register(&source, vm);
        build->definitions = bplua_find_definitions(&source, name);
        bplua_source_fini(&source);
    }
    free(name);
}

static bool build_chunk(bplj_chunk *chunk, bp_vm *vm, bp_buffer *probed)
{
    builder build = {.chunk = chunk, .probed = probed, .lineages = trace_lineages(&chunk->dump)};
    chunk->functions = calloc(chunk->dump.functions.count, sizeof(bplj_function));
    describe_source(&build, vm);
    bool done = chunk->functions && build.lineages && build.module;
    bp_buffer_put(probed, chunk->dump.header.next, chunk->dump.header.left);
    for (size_t index = 0; done && index < chunk->dump.functions.count; index++)
        done = add_function(&build, index);
    bp_buffer_put_u8(probed, 0);
    bp_module_release(build.module);
    bp_array_fini(&build.definitions);
    free(build.lineages);
    return done && !probed->failed;
}

bplj_chunk *bplj_chunk_create(bp_vm *vm, bp_buffer *original, bp_buffer *probed)
{
    bplj_chunk *chunk = calloc(1, sizeof *chunk);
    if (!chunk)
        return NULL;
    chunk->original = *original;
    *original = (bp_buffer){0};
    if (bplj_dump_read(&chunk->dump, chunk->original.bytes, chunk->original.size) &&
        build_chunk(chunk, vm, probed))
        return chunk;
    bplj_chunk_destroy(chunk);
    return NULL;
}

static bool has_its_probes(const bplj_function *function)
{
    const bplj_prototype *prototype = function->prototype;
    for (size_t index = 0; index < function->probes.count; index++) {
        const bplj_probe *probe = &function->probes.items[index];
        if (probe->offset + 1 >= prototype->code_size ||
            prototype->code[probe->offset] != probe->awake)
            return false;
    }
    return true;
}

/* Going backwards, each function has been found as the child of a later one. */
bool bplj_chunk_bind(bplj_chunk *chunk, bplj_prototype *outermost)
{
    const bplj_dumped *dumped = chunk->dump.functions.items;
    chunk->functions[chunk->dump.functions.count - 1].prototype = outermost;
    for (size_t index = chunk->dump.functions.count; index-- > 0;) {
        const bplj_prototype *prototype = chunk->functions[index].prototype;
        if (!prototype || prototype->object_count != dumped[index].object_count ||
            !has_its_probes(&chunk->functions[index]))
            return false;
        size_t end = index;
        for (ptrdiff_t slot = -(ptrdiff_t)prototype->object_count; slot < 0; slot++) {
            if (prototype->constants[slot]->type != BPLJ_TYPE_PROTOTYPE || end == 0)
                continue;
            chunk->functions[end - 1].prototype = prototype->constants[slot];
            end = dumped[end - 1].first_descendant;
        }
    }
    return true;
}

void bplj_chunk_destroy(bplj_chunk *chunk)
{
    for (size_t index = 0; chunk->functions && index < chunk->dump.functions.count; index++) {
        bp_function_release(chunk->functions[index].handle);
        bp_array_fini(&chunk->functions[index].counters);
        bp_array_fini(&chunk->functions[index].probes);
    }
    free(chunk->functions);
    bplj_dump_fini(&chunk->dump);
    bp_buffer_fini(&chunk->original);
    free(chunk);
}
