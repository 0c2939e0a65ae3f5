#include "server/pgo/type_names.h"

uint32_t pgo_type_names_add(bp_intern *names, const pgo_type_name *name)
{
    bp_buffer key = {0};
    bp_buffer_put_u32(&key, name->enclosing);
    bp_buffer_put(&key, name->assembly, strlen(name->assembly) + 1);
    bp_buffer_put(&key, name->space, strlen(name->space) + 1);
    bp_buffer_put_text(&key, name->name);
    uint32_t number = bp_intern_add(names, key.bytes, key.size, NULL);
    bp_buffer_fini(&key);
    return number;
}

pgo_type_name pgo_type_names_get(const bp_intern *names, uint32_t number)
{
    const char *key = bp_intern_key(names, number, NULL);
    pgo_type_name name;
    memcpy(&name.enclosing, key, sizeof name.enclosing);
    name.assembly = key + sizeof name.enclosing;
    name.space = name.assembly + strlen(name.assembly) + 1;
    name.name = name.space + strlen(name.space) + 1;
    return name;
}

void pgo_type_names_put_text(bp_buffer *text, const bp_intern *names, uint32_t number)
{
    if (number == PGO_NO_NAME)
        return;
    pgo_type_name name = pgo_type_names_get(names, number);
    pgo_type_names_put_text(text, names, name.enclosing);
    bp_buffer_printf(text, "%s%s%s%s", name.enclosing != PGO_NO_NAME ? "/" : "", name.space,
                     name.space[0] != '\0' ? "." : "", name.name);
}

/* The token of the enclosing type, or of the assembly or module that holds the type, or 0. */
static uint32_t scope_of(const clr_assembly *assembly, uint32_t type)
{
    if (CLR_TOKEN_TABLE(type) == CLR_TABLE_TYPE_DEF)
        return clr_assembly_enclosing_type(assembly, type);
    return clr_coded_to_token(CLR_CODED_SCOPE, clr_assembly_cell(assembly, type, CLR_TYPE_SCOPE));
}

static bool is_type(uint32_t token)
{
    return CLR_TOKEN_TABLE(token) == CLR_TABLE_TYPE_DEF ||
           CLR_TOKEN_TABLE(token) == CLR_TABLE_TYPE_REF;
}

uint32_t pgo_type_names_add_token(bp_intern *names, const clr_assembly *assembly, uint32_t token)
{
    uint32_t chain[PGO_MAX_TYPE_DEPTH];
    size_t depth = 0;
    for (; is_type(token); token = scope_of(assembly, token)) {
        if (depth == PGO_MAX_TYPE_DEPTH)
            return PGO_NO_NAME;
        chain[depth++] = token;
    }
    pgo_type_name name = {.enclosing = PGO_NO_NAME, .assembly = assembly->name};
    if (CLR_TOKEN_TABLE(token) == CLR_TABLE_ASSEMBLY_REF)
        name.assembly = clr_assembly_string(assembly, token, CLR_ASSEMBLY_REF_NAME);
    while (depth-- > 0) {
        name.space = clr_assembly_string(assembly, chain[depth], CLR_TYPE_NAMESPACE);
        name.name = clr_assembly_string(assembly, chain[depth], CLR_TYPE_NAME);
        if (!name.assembly || !name.space || !name.name)
            return PGO_NO_NAME;
        name.enclosing = pgo_type_names_add(names, &name);
    }
    return name.enclosing;
}

uint32_t pgo_type_names_add_text(bp_intern *names, const char *assembly, const char *text)
{
    char *copy = bp_copy_string(NULL, text);
    copy[strcspn(copy, "[")] = '\0';
    pgo_type_name name = {.enclosing = PGO_NO_NAME, .assembly = assembly};
    char *rest = copy;
    for (size_t depth = 0; rest && *rest && depth < PGO_MAX_TYPE_DEPTH; depth++) {
        char *piece = strsep(&rest, "+");
        char *dot = depth == 0 ? strrchr(piece, '.') : NULL;
        if (dot)
            *dot = '\0';
        name.space = dot ? piece : "";
        name.name = dot ? dot + 1 : piece;
        name.enclosing = pgo_type_names_add(names, &name);
    }
    bp_free(NULL, copy);
    return rest ? PGO_NO_NAME : name.enclosing;
}
