#include "server/pgo/definitions.h"

#include "server/pgo/signature_text.h"

enum { TYPE_FLAGS = 0, VISIBILITY_MASK = 7, VISIBILITY_PUBLIC = 1 };

static uint32_t methods_start(const clr_assembly *assembly, uint32_t type)
{
    uint32_t end = assembly->tables[CLR_TABLE_METHOD_DEF].row_count + 1;
    uint32_t row = clr_assembly_has_row(assembly, type)
                       ? clr_assembly_cell(assembly, type, CLR_TYPE_METHODS)
                       : end;
    return CLR_TOKEN(CLR_TABLE_METHOD_DEF, 0) + (row < end ? row : end);
}

/* Several assemblies may have a private type of one name, but only a public one is forwarded to. */
static void add_type(pgo_definitions *self, const pgo_file *file, uint32_t token)
{
    const clr_assembly *assembly = &file->assembly;
    uint32_t name = pgo_type_names_add_token(self->names, assembly, token);
    if (name == PGO_NO_NAME)
        return;
    size_t index = self->types.count;
    *bp_array_push(&self->types) = (pgo_definition){
        file, token, name, methods_start(assembly, token), methods_start(assembly, token + 1)};
    *bp_map_insert(&self->by_name, name) = index;
    bp_buffer text = {0};
    pgo_type_names_put_text(&text, self->names, name);
    bool is_new = false;
    uint32_t number = bp_intern_add(&self->texts, text.bytes, text.size, &is_new);
    if (is_new)
        *bp_array_push(&self->by_text) = index;
    else if ((clr_assembly_cell(assembly, token, TYPE_FLAGS) & VISIBILITY_MASK) ==
             VISIBILITY_PUBLIC)
        self->by_text.items[number] = index;
    bp_buffer_fini(&text);
}

void pgo_definitions_init(pgo_definitions *self, const pgo_modules *modules, bp_intern *names)
{
    *self = (pgo_definitions){.names = names};
    for (size_t i = 0; i < modules->files.count; i++) {
        const pgo_file *file = modules->files.items[i];
        for (uint32_t row = 1; row <= file->assembly.tables[CLR_TABLE_TYPE_DEF].row_count; row++)
            add_type(self, file, CLR_TOKEN(CLR_TABLE_TYPE_DEF, row));
    }
}

void pgo_definitions_fini(pgo_definitions *self)
{
    bp_array_fini(&self->types);
    bp_map_fini(&self->by_name);
    bp_intern_fini(&self->texts);
    bp_array_fini(&self->by_text);
    bp_intern_fini(&self->references);
    bp_array_fini(&self->referenced);
}

const pgo_definition *pgo_definitions_find(pgo_definitions *self, uint32_t name)
{
    if (name == PGO_NO_NAME)
        return NULL;
    uint64_t *index = bp_map_find(&self->by_name, name);
    if (!index) {
        bp_buffer text = {0};
        pgo_type_names_put_text(&text, self->names, name);
        uint32_t number = bp_intern_find(&self->texts, text.bytes, text.size);
        bp_buffer_fini(&text);
        index = bp_map_insert(&self->by_name, name);
        *index = number == BP_INTERN_NONE ? SIZE_MAX : self->by_text.items[number];
    }
    return *index == SIZE_MAX ? NULL : &self->types.items[*index];
}

static void put_signature(pgo_definitions *self, bp_buffer *text, const clr_assembly *assembly,
                          bp_cursor signature)
{
    bp_buffer_clear(text);
    pgo_signature_put_text(text, self->names, assembly, signature, (pgo_parameter_source){0});
    bp_buffer_printf(text, "%u", pgo_signature_read_arity(&signature).generic_count);
}

static uint32_t search_methods(pgo_definitions *self, const pgo_definition *owner,
                               const clr_assembly *from, uint32_t reference)
{
    const clr_assembly *assembly = &owner->file->assembly;
    const char *name = clr_assembly_string(from, reference, CLR_MEMBER_NAME);
    bp_buffer wanted = {0};
    bp_buffer candidate = {0};
    put_signature(self, &wanted, from, clr_assembly_blob(from, reference, CLR_MEMBER_SIGNATURE));
    uint32_t found = 0;
    for (uint32_t method = owner->first_method; name && !found && method < owner->methods_end;
         method++) {
        const char *own_name = clr_assembly_string(assembly, method, CLR_METHOD_NAME);
        if (!own_name || strcmp(own_name, name) != 0)
            continue;
        put_signature(self, &candidate, assembly,
                      clr_assembly_blob(assembly, method, CLR_METHOD_SIGNATURE));
        found = strcmp(bp_buffer_text(&candidate), bp_buffer_text(&wanted)) == 0 ? method : 0;
    }
    bp_buffer_fini(&wanted);
    bp_buffer_fini(&candidate);
    return found;
}

uint32_t pgo_definitions_find_method(pgo_definitions *self, const pgo_definition *owner,
                                     const pgo_file *file, uint32_t reference)
{
    uint64_t key[] = {file->hash, reference, owner->name};
    bool is_new = false;
    uint32_t number = bp_intern_add(&self->references, key, sizeof key, &is_new);
    if (is_new)
        *bp_array_push(&self->referenced) = search_methods(self, owner, &file->assembly, reference);
    return self->referenced.items[number];
}
